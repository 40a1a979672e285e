"""Where an app comes from, so that a child process can load the same one."""

import sys
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from motir.worker.hosts import Launch

#: True while a child process imports the app. Its crontab lines then come from the source, not from files.
IN_CHILD = ContextVar("motir_in_child", default=False)


@dataclass(frozen=True, slots=True)
class Source:
    """`app` is `module:attribute`, `path/to/file.py[:attribute]`, or None for an empty app.

    The rest overrides or adds to what it sets up.
    """

    app: str | None
    url: str | None = field(default=None, repr=False)
    schema: str | None = None
    log_level: str | None = None
    log_format: str = "text"
    sys_path: tuple[str, ...] = ()
    crontab_lines: bytes = field(default=b"", repr=False)

    def launch(self) -> "Launch":
        """The recipe goes over a socket, so that a password in the URL shows in no process list."""
        from motir.worker.hosts import Launch

        recipe = msgspec.msgpack.encode(replace(self, sys_path=tuple(map(str, sys.path))))
        return Launch([sys.executable, "-P", "-m", "motir.app.child"], recipe)
