"""A PostgreSQL server for tests."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from motir.embedded import EmbeddedServer

SERVER_VARIABLE = "MOTIR_TEST_DATABASE_URL"


@contextmanager
def throwaway_server() -> Iterator[str]:
    """The URL in MOTIR_TEST_DATABASE_URL, else that of a private server which is deleted on exit.

    DATABASE_URL is never read: it may name a database that somebody cares about.
    """
    if url := os.environ.get(SERVER_VARIABLE):
        yield url
        return
    with tempfile.TemporaryDirectory(prefix="motir-test-") as directory:
        # Under root the server runs as another user, who must be able to pass through.
        Path(directory).chmod(0o711)
        server = EmbeddedServer(Path(directory))
        try:
            yield server.start()
        finally:
            server.destroy()
