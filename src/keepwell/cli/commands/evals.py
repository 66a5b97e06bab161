"""`keepwell eval`: run cases, capture one from a thread, and print their JSON Schema."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from keepwell.cli.common import Options, print_json, say, table, warn
from keepwell.errors import InvalidInput, suggest

if TYPE_CHECKING:
    from keepwell.evals import Case, CaseResult

_LONGEST_LINE = 500


class RunByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args and args[0] in self.commands else ["run", *args])


def run(
    options: Options,
    paths: Annotated[list[Path] | None, typer.Argument(help="YAML files or folders. Default: evals")] = None,
    only: Annotated[
        list[str] | None, typer.Option("--case", "-k", help="Only cases whose name holds this. Repeatable.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, help="Run each case this many times. All must pass.")] = 1,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, max=64, help="Cases to run side by side.")] = 1,
    judge: Annotated[
        str | None, typer.Option(help="The model that grades. Default: the one under test.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
) -> None:
    """Run YAML cases through the assistant, each in a throwaway home, with writes as dry runs.

    See also: keepwell eval capture THREAD, and keepwell eval schema.
    """
    from keepwell.evals import load_cases, run_case
    from keepwell.evals.reports import json_report, junit_report
    from keepwell.models.choice import DEMO, DEMO_NOTICE, resolve_model

    if judge:
        resolve_model(judge)
    cases = _selected(load_cases(*(paths or [Path("evals")])), only or [])
    if junit:
        _write(junit, b"")  # Fails before the run and not after it, and leaves no stale report.
    results = _run_all(
        cases,
        jobs,
        lambda case: run_case(case, config=options.config, judge=judge, repeat=repeat, model=options.model),
    )
    if junit:
        _write(junit, junit_report(results))
    if any(result.model == DEMO for result in results):
        warn(DEMO_NOTICE)
    if options.json:
        print_json(json_report(results))
    else:
        _print_report(results)
    if not any(result.attempts for result in results):
        raise InvalidInput("Nothing ran: every case needs a language model. Choose one with --model.")
    if any(attempt.bad_setup for result in results for attempt in result.attempts):
        raise typer.Exit(2)
    if any(result.status in ("failed", "error") for result in results):
        raise typer.Exit(1)


def _selected(cases: "list[Case]", only: list[str]) -> "list[Case]":
    from keepwell.evals.checks import fold

    for text in only:
        if not any(fold(text) in fold(case.name) for case in cases):
            raise InvalidInput(f"No case's name holds {text!r}. {suggest(text, map(str, cases))}")
    return [case for case in cases if not only or any(fold(text) in fold(case.name) for text in only)]


def _run_all(cases: "list[Case]", jobs: int, run_one: "Callable[[Case], CaseResult]") -> "list[CaseResult]":
    def run_with_progress(case: "Case") -> "CaseResult":
        result = run_one(case)
        if sys.stderr.isatty():
            warn(f"[{cases.index(case) + 1}/{len(cases)}] {result.status}: {case}")
        return result

    # What users' tools and checks print must not end up in the report.
    with redirect_stdout(sys.stderr):
        if jobs == 1:  # In this thread, Ctrl-C stops the running turn at once.
            return [run_with_progress(case) for case in cases]
        with ThreadPoolExecutor(jobs) as pool:
            return list(pool.map(run_with_progress, cases))


def _print_report(results: "list[CaseResult]") -> None:
    from keepwell.evals.reports import counts

    say(table(("result", "passed", "seconds", "case"), map(_row, results), empty=""))
    for result in results:
        if result.status in ("failed", "error"):
            say(f"\n{result.status.upper()}: {' '.join(result.name.split())}")
            for line in result.explain().splitlines():
                say(f"  {line[:_LONGEST_LINE]}{'...' if len(line) > _LONGEST_LINE else ''}")
    found = {name.removesuffix("s") if count == 1 else name: count for name, count in counts(results).items()}
    summary = ", ".join(f"{count} {name}" for name, count in found.items() if count)
    say(f"\n{summary}, on {', '.join(dict.fromkeys(result.model for result in results))}")


def _row(result: "CaseResult") -> tuple[str, ...]:
    from keepwell.evals.results import SKIP_REASON

    runs = len(result.attempts)
    if not runs:
        return result.status, "", "", f"{result.name} ({SKIP_REASON})"
    rate = f" ({result.passes * 100 // runs}%)" if runs > 1 else ""
    seconds = sum(attempt.seconds for attempt in result.attempts)
    return result.status, f"{result.passes}/{runs}{rate}", f"{seconds:.1f}", result.name


def _write(file: Path, data: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}. Choose another --junit path.") from None


def capture(options: Options, thread: Annotated[str, typer.Argument(help="The thread's id.")]) -> None:
    """Print a conversation as a case to edit."""
    from keepwell.evals.capture import as_yaml, capture_case

    with options.open_user() as user:
        case, last_reply = capture_case(user, thread)
    options.show([case], as_yaml(case, last_reply))


def schema() -> None:
    """Print the JSON Schema of case files, for editors."""
    from keepwell.evals.cases import json_schema

    print_json(json_schema())
