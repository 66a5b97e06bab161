"""The demo model's rule for sums: it turns words into an expression, and `run_code` works it out."""

import ast
import re

from keepwell.models.demo.request import DemoTurn, bare

_N = r"(-?\d+(?:\.\d+)?)"
_OPENING = re.compile(
    r"^(?:tell me |what about |how about )?"
    r"(?:what(?:'s| is| are|s)|how much is|calculate|compute|work out)? ?(?:the |an? )?"
)
_REWRITES = (
    (r"(?<=\d),(?=\d{3}\b)|[$€£]| ?= ?$| (?:dollars|euros|pounds)\b", ""),
    (r" ?per ?cent\b", "%"),
    (rf"{_N} ?% (?:of|(?:tip|tax) on) ", r"\1 / 100 * "),
    (rf"{_N} ?% off {_N}", r"\2 * (1 - \1 / 100)"),
    (rf"{_N} (?:plus|\+) {_N} ?%$", r"\1 * (1 + \2 / 100)"),
    (rf"{_N} (?:minus|-) {_N} ?%$", r"\1 * (1 - \2 / 100)"),
    (rf"square root of {_N}", r"(\1) ** 0.5"),
    (rf"^(?:add|sum(?: of)?|total of) {_N}(?:(?:,| and|, and| to) {_N})+$", lambda found: _total(found[0])),
    (rf"^(?:average|mean) of {_N}(?:(?:,| and|, and) {_N})+$", lambda found: _mean(found[0])),
    (rf"^subtract {_N} from {_N}", r"\2 - \1"),
    (rf"^(?:multiply|product of) {_N} (?:by|and) ", r"\1 * "),
    (rf"^(?:divide|split) {_N} (?:by|between|among) ", r"\1 / "),
    (r"^(?:double|twice) ", "2 * "),
    (r"^(?:half of|halve) ", "0.5 * "),
    (r"\b(?:plus|add)\b", "+"),
    (r"\b(?:minus|subtract)\b|−", "-"),
    (r"\b(?:times|multiplied by|multiply by)\b|×|(?<=[\d ])x(?=[\d ])", "*"),
    (r"\b(?:divided by|divide by|over)\b|÷", "/"),
    (r"\bto the power of\b|\^", "**"),
    (r"\bsquared\b", "** 2"),
    (r"\bcubed\b", "** 3"),
)


def calculate(turn: DemoTurn, request: str) -> str | None:
    asked = _OPENING.sub("", bare(request).lower())
    if earlier := re.fullmatch(rf"(.+) = {_N}", turn.last_reply):
        asked = _continued(asked, earlier[1], earlier[2])
    expression = _expression(asked)
    if expression is None:
        return None
    result = turn.use("run_code", code=f"round({expression}, 10)")
    if result.failed:
        return f"I could not work that out: {result.problem}"
    value = result.text.strip().splitlines()[-1].removesuffix(".0")
    # Spaces keep Markdown from reading 2*3*4 as emphasis.
    return re.sub(r" ?([*]+) ?", r" \1 ", asked) + f" = {value}"


def _continued(asked: str, sum_before: str, value: str) -> str:
    if re.fullmatch(rf"{_N} ?%", asked):
        return re.sub(rf"{_N} ?%", asked, sum_before, count=1)
    if re.match(r"plus|minus|times|divided|multiplied|squared|[+*/]", asked):
        return f"{value} {asked}"
    return re.sub(r"\b(?:that|it)\b", value, asked)


def _expression(text: str) -> str | None:
    if len(text) > 200:
        return None
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    text = " ".join(text.split())
    if not re.fullmatch(r"[\d. +\-*/%()]+", text):
        return None
    try:
        return text if isinstance(ast.parse(text, mode="eval").body, ast.BinOp) else None
    except SyntaxError:
        return None


def _total(text: str) -> str:
    return " + ".join(re.findall(_N, text))


def _mean(text: str) -> str:
    return f"({_total(text)}) / {len(re.findall(_N, text))}"
