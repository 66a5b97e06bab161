"""Puts the tests' embedders in the hub's cache. `make test` runs this, and the tests then stay offline."""

import sys

from keepwell.errors import KeepwellError
from keepwell.models.embedder_files import locate
from keepwell.settings import DEFAULT_EMBEDDER

# For `make test-slow`, which passes --slow.
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

if __name__ == "__main__":
    try:
        for name in [DEFAULT_EMBEDDER, *([MULTILINGUAL] if "--slow" in sys.argv else [])]:
            locate(name)
    except KeepwellError as error:
        sys.exit(str(error))
