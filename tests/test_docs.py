"""The Python blocks of each page run, in order, as one module."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import motir

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(page.read_text())
]


def module_of(markdown):
    """The code alone, each line where it is in the page, so that tracebacks give the page's line numbers."""
    lines = []
    for block in BLOCK.finditer(markdown):
        lines += [""] * (markdown.count("\n", 0, block.start(2)) - len(lines))
        lines += [line.removeprefix(block[1]) for line in block[2].splitlines()]
    return "\n".join(lines) + "\n"


def test_only_python_blocks_are_taken_and_keep_their_lines():
    page = "Text\n```python\na = 1\n```\n```sh\nls\n```\n- Item\n  ```python\n  b = 2\n  ```\n"
    assert module_of(page).splitlines() == ["", "", "a = 1", "", "", "", "", "", "", "b = 2"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_runs(page, app, database_url, server_url, tmp_path):
    source = module_of(page.read_text())
    module = tmp_path / f"page_{page.stem.replace('-', '_')}.py"
    module.write_text(source)
    has_tests = re.search(r"^(async )?def test_", source, re.MULTILINE)
    runner = ["-m", "pytest", "-q", "-p", "no:cacheprovider"] if has_tests else []
    done = subprocess.run(
        [sys.executable, *runner, module.name],
        cwd=tmp_path,
        env={**os.environ, "DATABASE_URL": database_url, "MOTIR_TEST_DATABASE_URL": server_url},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_reference_has_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs/reference.md").read_text()))
    app = motir.App()
    services = (app.jobs, app.schedules, app.queues, motir.Job, motir.Run)
    members = {name.removesuffix("_async") for owner in services for name in dir(owner) if name[0] != "_"}
    assert {*motir.__all__, *members} <= words


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
