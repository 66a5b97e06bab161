"""XQuAD's questions over its articles. The handbook's questions stand in for what they do not cover."""

from benchmarks.common import arguments, hardware
from benchmarks.retrieval import compare, handbook_questions, xquad_folder, xquad_questions


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--no-reranker", action="store_true", help="leave out the reranker, which is slow")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth question")
    options = parser.parse_args()
    print(f"XQuAD, on {hardware()}")
    questions = xquad_questions(options.data)[:: options.every]
    with xquad_folder(options.data) as folder:
        compare(folder, questions, handbook_questions(options.data), not options.no_reranker)


if __name__ == "__main__":
    main()
