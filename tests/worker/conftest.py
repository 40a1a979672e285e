import pytest

from tests.support.waiting import eventually
from tests.worker import jobs
from tests.worker.observing import Traces


@pytest.fixture
def shared_app(database_url):
    """The app of `jobs`, on this test's database."""
    with jobs.app.override(url=database_url):
        jobs.app.migrate()
        yield jobs.app


@pytest.fixture
def traces(tmp_path):
    return Traces(tmp_path)


@pytest.fixture
def start_worker(spawn, traces):
    """Starts `motir worker` on the app of `jobs`. Keywords are its options."""

    def start(**options):
        options = {"poll_interval": 0.1, **options}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        started = len(traces.pids("startup"))
        worker = spawn("worker", jobs.__file__, *flags).wait_for(" started: ")
        eventually(lambda: len(traces.pids("startup")) > started or worker.poll() is not None)
        return worker

    return start
