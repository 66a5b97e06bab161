"""Puts the default embedder in the hub's cache. `make test` runs this, and the tests then stay offline."""

import sys

from keepwell.errors import KeepwellError
from keepwell.models.embedder_files import locate
from keepwell.settings import DEFAULT_EMBEDDER

if __name__ == "__main__":
    try:
        locate(DEFAULT_EMBEDDER)
    except KeepwellError as error:
        sys.exit(str(error))
