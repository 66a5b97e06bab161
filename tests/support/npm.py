"""The npm packages that tests use. `make test` runs this to fetch them, and the tests then stay offline."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGES = ("@ag-ui/client@1.0.5", "axe-core@4.14.1", "oidc-provider@9.16.1")
# Outside the checkout, as the models are. Other pins get another folder.
FOLDER = Path.home() / ".cache/keepwell-tests" / hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:12]
_FETCHED = FOLDER / "fetched"


def node_modules():
    """The folder that holds the packages. Skips the test if they are missing."""
    import pytest

    if not _FETCHED.exists():
        pytest.skip("Node.js is not installed, or `make test` has not fetched its packages")
    return FOLDER / "node_modules"


def node(script, *args):
    """The command that runs an ES module, and the `cwd` from which it can import the packages."""
    command = ["node", "--input-type=module", "--eval", Path(script).read_text(), "--", *map(str, args)]
    return {"args": command, "cwd": node_modules().parent}


if __name__ == "__main__" and not _FETCHED.exists():
    if not (npm := shutil.which("npm")):
        print("npm is not installed, so the tests that need it will be skipped.")
        sys.exit()
    FOLDER.mkdir(parents=True, exist_ok=True)
    options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
    subprocess.run([npm, "install", "--prefix", FOLDER, "--save-exact", *options, *PACKAGES], check=True)
    _FETCHED.touch()
