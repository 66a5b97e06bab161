"""Runs the `keepwell` command."""

import json
import subprocess
import sys
from dataclasses import dataclass

import pytest


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_process(*args, stdin="", **options):
    """In a new process, as a user would."""
    command = [sys.executable, "-m", "keepwell", *map(str, args)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=240, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def keepwell(home, tmp_path, monkeypatch, capsys):
    """In this process, which is far quicker: in an empty folder, on `home`, with no embedder."""
    from keepwell.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEEPWELL_HOME", str(home))
    monkeypatch.setenv("KEEPWELL_EMBEDDER", "none")

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["keepwell", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return run
