"""Run YAML cases through a real assistant, and assert on replies, tools, memory and approvals."""

from keepwell.evals.cases import Case
from keepwell.evals.loading import load_cases
from keepwell.evals.results import CaseResult
from keepwell.evals.runner import run_case

__all__ = ["Case", "CaseResult", "load_cases", "run_case"]
