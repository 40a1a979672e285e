"""Declaring and enqueueing. The apps have no database, so each refusal is shown to come before any SQL."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

import motir
from tests.support.apps import rows

NOW = datetime(2027, 3, 1, tzinfo=UTC)


def mail(to: str, *, subject: str = "Hi"):
    """Sends it."""
    return f"{subject}, {to}"


def generator():
    yield


@pytest.fixture
def job():
    return motir.App().job("mail")(mail)


def test_a_job_is_still_its_function(job):
    assert (job("Ada"), job.__name__, job.__doc__, job.id) == ("Hi, Ada", "mail", "Sends it.", "mail")


@pytest.mark.parametrize(
    ("options", "handler", "cause"),
    [
        ({"cron": "* * * * *"}, lambda: None, "catch_up"),
        ({"catch_up": "all"}, mail, "cron"),
        ({"cron": "* * * * *", "catch_up": "all"}, mail, "requires 'to'"),
        ({"max_attempts": 0}, mail, "max_attempts must be"),
        ({"timeout": 0}, mail, "timeout must be"),
        ({"backoff": "5s"}, mail, "backoff must be"),
        ({"priority": 2**40}, mail, "priority must be"),
        ({"queue": "q" * 256}, mail, "limit is 255"),
        ({"on": "scheduled.x"}, mail, "motir's own"),
        ({"on": None}, mail, "on must be"),
        ({"concurrency": 0}, mail, "concurrency must be"),
        ({"rate": 5}, mail, "rate must be"),
        ({"rate": (5, 0)}, mail, "period must be"),
        ({"limit_key": "to"}, mail, "no limit to divide"),
        ({"limit_key": "too", "concurrency": 1}, mail, "Did you mean 'to'"),
        ({}, lambda *args: None, "by position only"),
        ({}, generator, "generator"),
        ({}, None, "must be a function"),
    ],
)
def test_a_bad_declaration_names_the_job_and_the_cause(options, handler, cause):
    with pytest.raises(motir.InvalidArgument, match=f"Job 'mail'.*{cause}"):
        motir.App().job("mail", **options)(handler)


@pytest.mark.parametrize("id", ["", " ", "x" * 256, "a\nb", 7, mail])
def test_a_bad_id_is_refused(id):
    with pytest.raises(motir.InvalidArgument, match="id"):
        motir.App().job(id)


def test_an_id_is_declared_once():
    app = motir.App()
    app.job("mail")(mail)
    with pytest.raises(motir.DuplicateJob, match=r"test_job\.mail and by .*lambda"):
        app.job("mail")(lambda: None)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda job: job.enqueue(), "missing required field `to`"),
        (lambda job: job.enqueue(to="a", subjct="b"), "Did you mean 'subject'"),
        (lambda job: job.enqueue("a", "b"), "takes 1 positional"),
        (lambda job: job.enqueue("a", to="a"), "given twice"),
        (lambda job: job.enqueue_many([{"to": "a"}, {"to": 1}]), "Item 1.*Nothing was enqueued"),
        (lambda job: job.enqueue_many({"to": "a"}), "takes a list"),
        (lambda job: job.enqueue_many(None), "takes a list"),
        (lambda job: job.enqueue_many(["a"]), "dict by name"),
        (lambda job: job.using(run_at=NOW.replace(tzinfo=None)), "naive"),
        (lambda job: job.using(run_at=NOW).using(delay=1), "only one"),
        (lambda job: job.using(delay=-1), "0 or more"),
        (lambda job: job.using(delay=float("nan")), "0 or more"),
        (lambda job: job.using(key="k" * 256), "limit is 255"),
        (lambda job: job.using(key=""), "not empty"),
        (lambda job: job.using(workspace_id="a\x00"), "control character"),
        (lambda job: job.using(debounce=1), "Pass key="),
        (lambda job: job.using(key="k", debounce=1, key_ttl=1), "Leave out key_ttl"),
        (lambda job: job.using(limit_key="k"), "no limit"),
    ],
)
def test_a_bad_enqueue_is_refused_before_any_sql(job, call, cause):
    with pytest.raises(motir.InvalidArgument, match=cause):
        call(job)


def test_options_override_the_declaration_for_that_enqueue_only(make_app, clock):
    app = make_app(clock=clock)
    job = app.job("mail", queue="out", priority=1, max_attempts=5)(mail)
    job.using(priority=0).using(delay=timedelta(hours=1), workspace_id=7).enqueue("a")
    job.enqueue("b", subject="Bye")
    assert [(r.payload, r.priority, r.run_at - clock.now(), r.workspace_id) for r in rows(app)] == [
        ({"to": "a"}, 0, timedelta(hours=1), "7"),
        ({"to": "b", "subject": "Bye"}, 1, timedelta(0), None),
    ]
    assert {(r.queue, r.max_attempts, r.state) for r in rows(app)} == {("out", 5, "pending")}


def test_a_batch_of_several_statements_keeps_its_order(app):
    job = app.job("mail")(mail)
    results = job.enqueue_many({"to": str(n)} for n in range(10_002))
    assert [app.jobs.get(results[n]).payload["to"] for n in (0, 9_999, 10_001)] == ["0", "9999", "10001"]
    assert job.enqueue_many([]) == []


@pytest.mark.slow
def test_mypy_flags_wrong_arguments(write_module):
    module = write_module("""\
        import motir
        app = motir.App()
        @app.job("mail")
        def mail(to: str) -> int: return 1
        async def use() -> int:
            mail.enqueue(to=1)  # wrong
            mail.enqueue()  # wrong
            mail.using(delay=1).enqueue(to="a", cc="b")  # wrong
            await mail.enqueue_async(1)  # wrong
            await app.emit_async("name", key=[])  # wrong
            return mail("a") + mail.using(delay=1).enqueue(to="a").id + (await mail.enqueue_async("a")).id
    """)
    home = motir.__path__[0].removesuffix("motir")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", module]
    output = subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=170).stdout
    flagged = {int(line.split(":")[1]) for line in output.splitlines() if ": error:" in line}
    lines = enumerate(module.read_text().splitlines(), 1)
    assert flagged == {number for number, line in lines if line.endswith("# wrong")}, output
