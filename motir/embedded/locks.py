"""File locks, which the kernel frees when their last holder dies, however it dies."""

import fcntl
from typing import IO


def try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(file: IO[bytes]) -> None:
    """Free the lock even though a forked child still has the file open."""
    fcntl.flock(file, fcntl.LOCK_UN)
