"""The starter suite and the three assistants on a real model, and what the never-invent rule changes."""

import sys
from pathlib import Path
from unittest.mock import patch

from benchmarks.common import arguments, hardware, print_table
from keepwell.evals import Case, CaseResult, load_cases, run_case
from keepwell.models.chat import load_chat_model
from keepwell.settings import ProviderSettings

EXAMPLES = Path(__file__).parent.parent / "examples"
SUITES = ("starter", "helpdesk", "shop", "digest")
ABLATION = "never-invent"
# Bounds the time that a small model can spend rambling.
PROVIDER = {"max_output_tokens": 100}


def run(case: Case, model: str, judge: object) -> CaseResult:
    result = run_case(case, model=model, judge=judge, provider=PROVIDER, tool_timeout=600)
    print(f"{result.status}: {case.name}")
    for step in result.attempts[0].steps:
        print(f"  > {step.input.strip()}")
        for call in step.tool_calls:
            print(f"  {call.name} {call.args}")
        print(f"  < {step.reply!r}")
    print(result.explain(), flush=True)
    return result


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--model", required=True, help="such as ollama:smollm2-1.7b")
    parser.add_argument("--judge", help="the model that grades rubrics; by default the same one")
    parser.add_argument(
        "--judge-url", help="a second server, so that grading leaves the first one's cache alone"
    )
    parser.add_argument("--only", nargs="+", choices=[*SUITES, ABLATION], default=[*SUITES, ABLATION])
    options = parser.parse_args()
    judge = load_chat_model(
        options.judge or options.model, ProviderSettings(base_url=options.judge_url, **PROVIDER)
    )

    rows = []
    for suite in options.only:
        cases = load_cases(EXAMPLES / ("starter" if suite == ABLATION else suite) / "evals")
        if suite == ABLATION:
            with patch("keepwell.turn.prompt.NEVER_INVENT", ""):
                results = [run(case, options.model, judge) for case in cases if "invent" in case.name]
        else:
            results = [run(case, options.model, judge) for case in cases]
        if not results:
            sys.exit(f"There is no case to run for {suite}.")
        label = f"starter, without the {ABLATION} rule" if suite == ABLATION else suite
        rows += [(label, result.name, result.status) for result in results]
    print(f"{options.model}, {hardware()}\n")
    print_table(["Suite", "Case", "Result"], rows)


if __name__ == "__main__":
    main()
