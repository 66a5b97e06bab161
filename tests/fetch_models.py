"""Puts the tests' models in the hub's cache. `make test` runs this, and the tests then stay offline."""

import sys

from keepwell.documents.reranker import locate_reranker
from keepwell.errors import KeepwellError
from keepwell.search.embedders.loading import locate
from keepwell.settings import DEFAULT_EMBEDDER

# For `make test-slow`, which passes --slow.
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

if __name__ == "__main__":
    try:
        locate(DEFAULT_EMBEDDER)
        if "--slow" in sys.argv:
            locate(MULTILINGUAL)
            locate_reranker(RERANKER)
    except KeepwellError as error:
        sys.exit(str(error))
