"""Employees' questions over a real staff handbook. XQuAD's questions stand in for what it does not cover."""

from benchmarks.common import arguments, data_path, hardware
from benchmarks.retrieval import compare, handbook_questions, xquad_questions


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--no-reranker", action="store_true", help="leave out the reranker and its download")
    options = parser.parse_args()
    print(f"Handbook, on {hardware()}")
    pages = data_path(options.data, "handbook/pages")
    compare(pages, handbook_questions(options.data), xquad_questions(options.data), not options.no_reranker)


if __name__ == "__main__":
    main()
