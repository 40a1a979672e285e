import os
from collections import Counter

import pytest

import motir
from tests.support.apps import rows
from tests.worker import jobs
from tests.worker.observing import children, count, ended, resident_mb, wait_for_all, wait_until_gone

pytestmark = pytest.mark.usefixtures("shared_app")
app = jobs.app


def pid_of(job):
    return app.jobs.wait(job, 30).result


def test_a_job_with_one_attempt_runs_alone_in_a_process_that_is_reused(start_worker, traces):
    traces.open("once")
    worker = start_worker(concurrency=1)
    alone = {pid_of(jobs.once.enqueue()) for _ in range(4)}
    assert len(alone) == 1
    assert len({*alone, pid_of(jobs.quick.enqueue()), worker.pid}) == 3


@pytest.mark.slow
def test_a_process_is_replaced_after_so_many_jobs(start_worker):
    jobs.quick.enqueue_many([{}] * 20)
    start_worker(max_jobs_per_process=7)
    wait_for_all(app)
    served = Counter(run.result for run in rows(app, motir.JobRun))
    assert list(served.values()) == [7, 7, 6]
    wait_until_gone(*list(served)[:2])


def test_a_process_is_replaced_once_it_has_used_too_much_memory(traces, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ballast = b"x" * (160 << 20)  # the parent's own size must not count against its children
    with app.worker(source=jobs.__file__, max_memory_mb=150):
        del ballast
        first = pid_of(jobs.greedy.enqueue(1))
        assert pid_of(jobs.greedy.enqueue(150)) == first
        assert pid_of(jobs.greedy.enqueue(1)) != first
        wait_until_gone(first)
    assert first in traces.pids("shutdown")


@pytest.mark.slow
def test_memory_returns_after_failing_runs(start_worker, traces):
    jobs.greedy.enqueue_many([{"mb": 100, "fails": True}] * 25)
    start_worker(concurrency=1)
    wait_for_all(app)
    hosts = traces.pids("greedy")
    assert (len(hosts), len(set(hosts)), count(app, state="dead")) == (50, 1, 25)
    assert resident_mb(hosts[0]) < 100


def test_hooks_and_exit_handlers_run_in_every_child(start_worker, traces):
    worker = start_worker(processes=2)
    hosts = traces.wait("startup", 3)
    traces.open("once")
    assert ended(app, jobs.once.enqueue())[0] == "succeeded"
    worker.terminate()
    assert worker.wait(15) == 0
    assert worker.pid not in hosts
    assert set(hosts) == set(traces.pids("shutdown")) == set(traces.pids("atexit"))


def test_a_start_up_hook_that_fails_from_the_start_ends_the_worker(spawn, tmp_path):
    (tmp_path / "startup.fails").touch()
    job = jobs.quick.enqueue()
    worker = spawn("worker", jobs.__file__)
    assert worker.wait(30) == 1
    assert worker.output.count("A start-up hook failed: RuntimeError: no pool today") == 1
    assert app.jobs.get(job).attempts == 0


@pytest.mark.slow
def test_a_start_up_hook_that_fails_later_is_tried_again(start_worker, traces, tmp_path):
    worker = start_worker(max_jobs_per_process=1)
    traces.wait("startup", 2)
    (tmp_path / "startup.fails").touch()
    pid_of(jobs.quick.enqueue())
    worker.wait_for("Trying again")
    (tmp_path / "startup.fails").unlink()
    assert ended(app, jobs.quick.enqueue()) == ("succeeded", 1, ["succeeded"])


def test_a_child_that_cannot_import_the_app_gives_one_error(spawn, write_module):
    write_module("""
        import os, motir
        if os.environ.setdefault("FIRST_PID", str(os.getpid())) != str(os.getpid()):
            import only_in_the_parent
        app = motir.App(require_schedules=False)
        app.job("quick")(lambda: None)
    """)
    worker = spawn("worker", "jobs:app", "--processes=2")
    assert worker.wait(30) == 1
    assert worker.output.count("A child process cannot import the app") == 1
    assert "No module named 'only_in_the_parent'" in worker.output


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_app_shares_no_connection_with_its_parent():
    def backend():
        with app.database.repository() as repository:
            return repository.connection().exec_driver_sql("SELECT pg_backend_pid()").scalar()

    parents, forks = backend(), []
    for _ in range(3):
        if not (pid := os.fork()):
            status = 1
            try:
                for _ in range(20):
                    jobs.quick.enqueue()
                status = int(backend() == parents)
                app.close()
            finally:
                os._exit(status)
        forks.append(pid)
    for _ in range(20):
        jobs.quick.enqueue()
    assert [os.waitpid(pid, 0)[1] for pid in forks] == [0, 0, 0]
    assert (count(app), backend()) == (80, parents)


@pytest.mark.slow
def test_a_backlog_of_short_jobs_that_run_alone_gets_more_than_one_process(shared_app, start_worker, traces):
    worker = start_worker(concurrency=10)
    traces.wait("startup", 2)
    jobs.span_alone.enqueue_many([{"seconds": 0.015}] * 100)
    wait_for_all(shared_app)
    assert len(children(worker.pid)) > 2
