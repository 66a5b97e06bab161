"""The demo model's rule for sums: it turns words into an expression, and `run_code` works it out."""

import re

from keepwell.models.demo.request import Request

_REWRITES = {
    r"(?<=\d),(?=\d{3}\b)|[$€£]": "",
    r" ?(?:%|per ?cent) of ": " / 100 * ",
    r"^double ": "2 * ",
    r"^half of ": "0.5 * ",
    r"plus": "+",
    r"minus": "-",
    r"times|multiplied by|[x×]": "*",
    r"divided by|÷": "/",
    r"\^": "**",
}


def calculate(request: Request, question: str) -> str | None:
    asked = re.sub(r"^(?:what(?:'s| is)|how much is|calculate) ", "", question.lower())
    if earlier := re.fullmatch(r".+ = (-?[\d.]+)", request.last_reply):
        asked = re.sub(r"\b(?:that|it)\b", earlier[1], asked)
    expression = asked
    for pattern, replacement in _REWRITES.items():
        expression = re.sub(pattern, replacement, expression)
    if not (re.fullmatch(r"[\d. +\-*/()]+", expression) and re.search(r"[\d)] ?[-+*/]", expression)):
        return None
    result = request.use("run_code", code=f"round({expression}, 10)")
    if result.status == "error":
        return f"I could not work that out. {result.text}"
    # Spaces keep Markdown from reading 2*3*4 as emphasis.
    return re.sub(r" ?(\*+) ?", r" \1 ", asked) + f" = {result.text.strip().removesuffix('.0')}"
