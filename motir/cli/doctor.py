"""`motir doctor`."""

from typing import Annotated

import typer

from motir.cli import options, output, parsing
from motir.cli.connecting import PATIENCE, Timeout, connected
from motir.cli.output import Json


def doctor(
    old_after: Annotated[
        str, typer.Option(metavar="DURATION", help="The age at which a transaction counts as old.")
    ] = "1m",
    as_json: Json = False,
    url: options.Url = None,
    schema: options.Schema = "motir",
    timeout: Timeout = PATIENCE,
) -> None:
    """Check what motir depends on. Exits 1 if there is a problem.

    It looks at the server, the schema's revision, clock skew, NOTIFY, jobs that no worker can run, and old
    transactions.
    """
    from motir.domain.clock import SystemClock
    from motir.services.doctor import Verdict, examine

    seconds = parsing.duration("--old-after", old_after)
    with connected(url, schema, timeout, migrated=False) as app:
        findings = list(examine(app.database, SystemClock(), seconds))
    if as_json:
        output.print_json(findings)
    else:
        for finding in findings:
            output.prose(finding.detail, f"{finding.status:<9}{finding.check:<14}")
            if finding.fix:
                output.prose(finding.fix, " " * 23)
    raise typer.Exit(int(any(finding.status is Verdict.PROBLEM for finding in findings)))
