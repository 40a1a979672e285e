"""The private PostgreSQL behind `motir dev` and the test kit."""

from motir.embedded.server import EmbeddedServer, find_url

__all__ = ["EmbeddedServer", "find_url"]
