"""Runs the examples in the README and the docs, page by page, in an empty folder with the sample documents.

A block is left out only if the line before it says why: <!-- not run: the reason -->
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import keepwell
from keepwell.memory.policy.policy import load_policy
from keepwell.settings import Settings, load_settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.finditer(r"^(<!-- not run: [^\n]+ -->\n+)?```(\w*)\n(.*?)^```$", page.read_text(), re.M | re.S)
    return [block[3] for block in found if block[2] == language and not block[1]]


def with_blocks(language):
    return pytest.mark.parametrize(
        "page", [each for each in PAGES if blocks(each, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(Path(keepwell.__file__).parent / "samples", tmp_path / "handbook")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")


@with_blocks("python")
def test_python_examples_run(page):
    Path("example.py").write_text("\n".join(blocks(page, "python")))
    done = subprocess.run([sys.executable, "example.py"], input="y\n" * 9, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@with_blocks("sh")
def test_shell_examples_run(page):
    # This test is itself run by make, in an installed copy.
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    script = "\n".join(
        line for line in lines if not re.match(r"(make|pip|source|git|python -m benchmarks)\b", line)
    )
    for target in re.findall(r"^make ([\w-]+)", "\n".join(lines), re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    done = subprocess.run(["bash", "-ec", script], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@with_blocks("toml")
def test_settings_examples_load(page):
    for block in blocks(page, "toml"):
        Path("keepwell.toml").write_text(block)
        assert load_policy(load_settings(Path("keepwell.toml")).policy)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                anchor
            )


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "configuration.md").read_text()
    schema = [Settings, *Settings.__base__.__subclasses__()]
    assert [
        name for kind in schema for name in kind.model_fields if not re.search(rf"[`.\[]{name}[`\].]", page)
    ] == []
