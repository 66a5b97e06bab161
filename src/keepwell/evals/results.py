"""What running a case gives."""

from dataclasses import dataclass, field
from typing import Literal
from unittest import SkipTest

from keepwell.records import ToolCall, Usage

Status = Literal["passed", "failed", "error", "skipped"]
SKIP_REASON = "needs a language model"


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckResult:
    where: str
    check: str
    passed: bool
    expected: str
    got: str


@dataclass(frozen=True, slots=True, kw_only=True)
class StepResult:
    user: str
    input: str
    reply: str
    tool_calls: list[ToolCall]
    usage: Usage
    checks: list[CheckResult] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """One run of a case. It ends at the first step that fails."""

    steps: list[StepResult]
    seconds: float
    error: str | None = None
    # The error lies in the case or the settings, so running it again cannot help.
    bad_setup: bool = False

    @property
    def failures(self) -> list[CheckResult]:
        return [check for step in self.steps for check in step.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return not self.error and not self.failures

    def explain(self) -> str:
        lines = [
            f"{failure.where}: {failure.check}\n  expected: {failure.expected}\n  got:      {failure.got}"
            for failure in self.failures
        ]
        return "\n".join([*lines, self.error] if self.error else lines)


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseResult:
    """A case passes only if every attempt does. A skipped one has no attempts."""

    name: str
    file: str
    model: str
    attempts: list[Attempt]

    @property
    def status(self) -> Status:
        if not self.attempts:
            return "skipped"
        if any(attempt.error for attempt in self.attempts):
            return "error"
        return "passed" if self.passes == len(self.attempts) else "failed"

    @property
    def passes(self) -> int:
        return sum(attempt.passed for attempt in self.attempts)

    def explain(self) -> str:
        """What was expected and what came, for each distinct way in which an attempt went wrong."""
        return "\n".join(dict.fromkeys(attempt.explain() for attempt in self.attempts if not attempt.passed))

    def assert_passed(self) -> None:
        """Fail the calling test with what went wrong, or skip it if the case was skipped."""
        __tracebackhide__ = True
        if self.status == "skipped":
            raise SkipTest(SKIP_REASON)
        if self.status != "passed":
            raise AssertionError(
                f"{self.name}: {self.passes} of {len(self.attempts)} passed\n{self.explain()}"
            )
