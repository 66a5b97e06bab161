from textwrap import dedent

import pytest

from keepwell.evals import load_cases, run_case


@pytest.fixture
def case_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEEPWELL_EMBEDDER", "none")

    def write(text, name="cases.yaml"):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return file

    return write


@pytest.fixture
def run(case_file):
    """Runs the one case in some YAML."""

    def run(text, **options):
        [case] = load_cases(case_file(text))
        return run_case(case, **options)

    return run
