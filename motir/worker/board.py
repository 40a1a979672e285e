"""Shared memory in which hosts write the monotonic time at which each run starts.

The worker reads it without a host's help, even a dead or stuck one's. So it knows exactly which runs
began, and can take back those that did not. A host writes the cell and then checks `start_by`; the
worker waits until `start_by` and then reads the cell: they cannot both think that the run is theirs.
"""

import mmap
import os
import tempfile
from typing import IO


def create_board(cells: int) -> IO[bytes]:
    # A container's file system may be read-only.
    linux = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("motir-board"), "r+b") if linux else tempfile.TemporaryFile()  # noqa: SIM115
    file.truncate(cells * 8)
    return file


def open_board(fd: int) -> "memoryview[float]":
    return memoryview(mmap.mmap(fd, 0)).cast("d")
