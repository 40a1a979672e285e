"""What an installation made outside the checkout contains."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture
def source(tmp_path):
    """A copy, so that building leaves nothing in the checkout and picks up nothing stale from it."""
    source = tmp_path / "source"
    for name in ("motir", "alembic"):
        shutil.copytree(
            CHECKOUT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    return source


def wheel_from_sdist(source):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
        subprocess.run([*git, *arguments], cwd=source, check=True)
    return f"git+{source.as_uri()}"


def files_under(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("requirement", [wheel_from_sdist, git_url])
def test_an_installation_has_every_file_of_the_package_and_the_migrations(requirement, source, tmp_path):
    migrations = {"migrations" / path for path in files_under(source / "alembic")}
    expected = files_under(source / "motir") | migrations
    site = tmp_path / "site"

    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, requirement(source)]
    subprocess.run(install, check=True)

    assert Path("migrations/env.py") in migrations
    assert files_under(site / "motir") == expected
    # A top-level `alembic` of ours would shadow the library.
    assert not (site / "alembic").exists()
    assert not (CHECKOUT / "alembic/__init__.py").exists()
