"""Finding the app that a command names."""

import importlib
import importlib.machinery
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from motir.app.application import App
from motir.app.logs import configure_logging
from motir.app.source import Source
from motir.domain.errors import AppLoadError, MotirError, did_you_mean

_FORMS = "Name it as module:attribute or path/to/file.py[:attribute]."


@contextmanager
def opened(source: Source) -> Iterator[App]:
    """The source's app, with its overrides in force."""
    app = App() if source.app is None else load_app(source.app)
    if source.crontab_lines:
        app.crontabs.inherit(source.crontab_lines)
    if source.log_level:
        configure_logging(source.log_level, source.log_format)
    with app.override(url=source.url, schema=source.schema):
        yield app


def load_app(name: str) -> App:
    """An error in the user's own code is the `__cause__` of the AppLoadError; no other has one."""
    place, _, attribute = name.rpartition(":") if ":" in name else (name, "", "")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        module = (
            _import_file(Path(place)) if place.endswith(".py") or os.sep in place else _import_module(place)
        )
    except AppLoadError:
        raise
    except MotirError as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
        raise AppLoadError(f"{where}{error}") from None
    except Exception as error:
        raise AppLoadError(f"Importing {place} failed: {type(error).__name__}: {error}") from error

    apps = {key: value for key, value in vars(module).items() if isinstance(value, App)}
    if attribute:
        app = getattr(module, attribute, None)
        if isinstance(app, App):
            return app
        cause = (
            f"has no attribute {attribute!r}"
            if app is None
            else f"has a {type(app).__name__} as {attribute!r}"
        )
        hint = did_you_mean(attribute, apps) or (f" It has: {', '.join(apps)}." if apps else "")
        raise AppLoadError(f"{place} {cause}, where a motir.App should be.{hint}")
    if "app" in apps or len(set(apps.values())) == 1:
        return apps.get("app") or next(iter(apps.values()))
    raise AppLoadError(
        f"{place} has {'several apps: ' + ', '.join(apps) if apps else 'no motir.App'}. {_FORMS}"
    )


def _import_module(name: str) -> ModuleType:
    if not name or name.startswith("."):
        raise AppLoadError(f"Cannot find an app in {name!r}. {_FORMS}")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise AppLoadError(f"There is no module {name!r} in {os.getcwd()} or on the path. {_FORMS}") from None


def _import_file(path: Path) -> ModuleType:
    """Under the name that its neighbours would import it by, so that they all get the same app."""
    if not path.is_file() or path.suffix != ".py":
        raise AppLoadError(f"There is no Python file {str(path)!r}. {_FORMS}")
    path = path.absolute()
    root, names = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").exists():
        root, names = root.parent, [root.name, *names]
    sys.path.insert(0, str(root))
    name = ".".join(names)
    loaded = sys.modules.get(name)
    if "." not in path.stem and (loaded is None or getattr(loaded, "__file__", None) == str(path)):
        return importlib.import_module(name)
    # The name is taken, as by a file called queue.py, or is no module name.
    loader = importlib.machinery.SourceFileLoader("__motir_app__", str(path))
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__file__ = str(path)
    loader.exec_module(module)
    return module
