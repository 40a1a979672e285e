"""Everything that a soak starts: a private server, schedules and workers. All of it ends with the block."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from sqlalchemy import Executable, Row, func, select

from motir import JobQueue, JobRun, ScheduledJobDefinition
from soak import journal
from soak.app import EVERY_SECOND, app, fire, fire_in_turn, tenant
from soak.audit import FINAL, Evidence
from soak.fleet import Fleet
from tests.support.server import LoopbackServer

TENANTS = [f"tenant.{number}" for number in range(3)]
SCHEDULES = [fire.id, fire_in_turn.id, *TENANTS]


class Rig:
    """`acknowledged` lists (id, serial number) for each enqueue that returned."""

    def __init__(self, server: LoopbackServer, worker_app: str, logs: Path) -> None:
        self.server = server
        self.journal = logs / "executions.log"
        self.journal.write_text("")
        environment = {"DATABASE_URL": server.url, journal.JOURNAL_VARIABLE: str(self.journal)}
        self.fleet = Fleet(worker_app, environment | {"MOTIR_LISTEN_URL": ""}, logs)
        self.acknowledged: list[tuple[int, int]] = []

    def start_server(self) -> None:
        self.server.start(fsync="on")
        app.close()  # its pooled connections led to the server that crashed

    def begin(self, workers: int) -> None:
        app.migrate()
        for id in TENANTS:
            app.schedules.put(id, job=tenant, **EVERY_SECOND)
        self.fleet.start(workers)
        self._owed_from = self._now()

    def finish(self) -> None:
        """Let the fleet catch up, then drain it. What it leaves undone is for the audit to report."""
        app.close()  # the last fault may have killed its pooled connections
        self._owed_until = self._now()
        behind = select(ScheduledJobDefinition.id).where(
            ScheduledJobDefinition.next_fire_at <= self._owed_until
        )
        self.fleet.wait(lambda: not self.execute(behind))
        for id in SCHEDULES:
            app.schedules.pause(id)
        unfinished = select(JobQueue.id).where(JobQueue.state.not_in(FINAL)).limit(1)
        self.fleet.wait(lambda: not self.execute(unfinished))
        self.fleet.drain()

    def evidence(self) -> Evidence:
        return Evidence(
            jobs={job.id: job for job in self.execute(select(JobQueue.__table__))},
            runs=self.execute(select(JobRun.__table__).order_by(JobRun.id)),
            executions=journal.read(self.journal),
            acknowledged=self.acknowledged,
            schedules=SCHEDULES,
            owed=(self._owed_from, self._owed_until),
            workers=self.fleet.everyone,
        )

    def execute(self, statement: Executable) -> list[Row]:
        with app.session() as session, session.begin():
            return list(session.execute(statement))

    def _now(self) -> datetime:
        return self.execute(select(func.now()))[0][0]


@contextmanager
def running_rig(*, workers: int = 4, worker_app: str = "soak.app", logs: Path | None = None) -> Iterator[Rig]:
    """The journal and the workers' logs are kept only if they go to `logs`."""
    with ExitStack() as stack:
        # In /tmp, which the unprivileged user that runs root's server can enter.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="motir-soak-", dir="/tmp")))
        home.chmod(0o711)
        rig = Rig(LoopbackServer(home), worker_app, logs or home)
        stack.callback(rig.server.stop)
        rig.start_server()
        stack.enter_context(app.override(url=rig.server.url))
        stack.callback(rig.fleet.close)
        rig.begin(workers)
        yield rig
