"""The program that a worker's child processes run."""

import gc
import sys
from contextlib import ExitStack

import msgspec

from motir.app.loading import opened
from motir.app.source import IN_CHILD, Source
from motir.domain.registry import Registry
from motir.worker.child import run_child


def main() -> None:
    with ExitStack() as stack:

        def load(recipe: bytes) -> Registry:
            source = msgspec.msgpack.decode(recipe, type=Source)
            sys.path[:] = source.sys_path
            importing = IN_CHILD.set(True)
            app = stack.enter_context(opened(source))
            IN_CHILD.reset(importing)
            gc.freeze()  # so that full collections do not walk all that the app imported
            return app.registry

        run_child(load)


if __name__ == "__main__":
    main()
