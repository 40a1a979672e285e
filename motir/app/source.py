"""Where an app comes from, so that a child process can load the same one."""

import sys
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from motir.worker.hosts import Launch


@dataclass(frozen=True, slots=True)
class Source:
    """`app` is `module:attribute` or `path/to/file.py[:attribute]`. The rest overrides what it sets up."""

    app: str
    url: str | None = field(default=None, repr=False)
    schema: str | None = None
    log_level: str | None = None
    log_format: str = "text"
    sys_path: tuple[str, ...] = ()

    def launch(self) -> "Launch":
        """The recipe goes over a socket, so that a password in the URL shows in no process list."""
        from motir.worker.hosts import Launch

        recipe = msgspec.msgpack.encode(replace(self, sys_path=tuple(map(str, sys.path))))
        return Launch([sys.executable, "-P", "-m", "motir.app.child"], recipe)
