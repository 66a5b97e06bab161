"""The shapes, charts, diagrams and equations that all Office files draw in the same way."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from xlfmt import format_value

from keepwell.documents.content import Content, raised, struck
from keepwell.documents.formats.numbering import numeral
from keepwell.documents.formats.office.package import Link, Package, attribute, tag_name

_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_BEFORE_OPERAND = {"num": "", "den": "/", "sup": "^", "sub": "_", "deg": "root "}


def shape_text(shape: Any) -> str:
    lines, counts = [], dict[int, int]()
    for paragraph in shape.iter("{*}p"):
        text = "".join(mark("".join(map(_run_text, runs))) for mark, runs in groupby(paragraph, _mark))
        if not text.strip():
            continue
        level = int(attribute(paragraph.find("{*}pPr"), "lvl", "0"))
        numbered = paragraph.find("{*}pPr/{*}buAutoNum")
        counts = {at: count for at, count in counts.items() if at < level + (numbered is not None)}
        if numbered is not None:
            counts[level] = counts.get(level, int(numbered.get("startAt", 1)) - 1) + 1
            text = f"{numeral(counts[level], _NUMERALS.get(numbered.get('type')[:7], ''))}. {text}"
        lines.append(text)
    return "\n".join(lines)


def _mark(run: Any) -> Any:
    style = run.find("{*}rPr")
    if attribute(style, "strike", "noStrike") != "noStrike":
        return struck
    return raised if float(attribute(style, "baseline", "0").rstrip("%")) > 0 else str


def _run_text(run: Any) -> str:
    if tag_name(run) == "m":
        return equation(run)
    return "\n" if tag_name(run) == "br" else run.findtext("{*}t") or ""


def equation(element: Any) -> str:
    """On one line, as it would be typed: (a+b)/2, x^2."""
    name, parts = tag_name(element), [equation(child) for child in element]
    if name in ("t", "del", "moveFrom") or name.endswith("Pr"):
        return (element.text or "") if name == "t" else ""

    def sign(kind: str, default: str) -> str:
        return attribute(element.find(f"{{*}}{name}Pr/{{*}}{kind}"), "val", default)

    text = "".join(parts)
    if name in _BEFORE_OPERAND and text:
        return _BEFORE_OPERAND[name] + (text if text.isalnum() else f"({text})")
    if name == "d":
        return sign("begChr", "(") + sign("sepChr", "|").join(filter(None, parts)) + sign("endChr", ")")
    if name in ("m", "mr", "eqArr", "func", "limLow", "oMathPara"):
        return (", " if name == "mr" else " ").join(filter(None, parts))
    if name in ("rad", "nary"):
        return f"{sign('chr', '√' if name == 'rad' else '∫')}{''.join(parts[:-1])}({parts[-1]})"
    return f" {text} " if name == "f" else text


def graphic(frame: Any, package: Package, links: dict[str, Link], content: Content) -> list[list[str]]:
    """A chart's data or a diagram's labels, as the rows of a table."""
    rows: list[list[str]] = []
    for element in frame.iter("{*}chart", "{*}relIds"):
        link = links.get(attribute(element, "id") or attribute(element, "dm"))
        if link and link.kind == "chart":
            rows += _chart_rows(package.xml(link.part))
        elif link and link.kind == "diagramData":
            rows += [[line] for line in shape_text(package.xml(link.part)).splitlines()]
        else:
            content.warn("A chart in it could not be read. Add its data as a table if it matters.")
    if any(True for _ in frame.iter("{*}oleObj", "{*}OLEObject")):
        content.warn("A file or object that is embedded in it was not read. Add that as a file of its own.")
    return rows


def _chart_rows(chart: Any) -> Iterator[list[str]]:
    if titles := " ".join(map(shape_text, chart.iter("{*}title"))).strip():
        yield [titles]
    names, table = ["Category"], dict[tuple[int, str], dict[int, str]]()
    for column, series in enumerate(chart.iter("{*}ser"), 1):
        names.append(series.findtext("{*}tx//{*}v") or f"Series {column}")
        labels = _points(series, "cat") or _points(series, "xVal")
        for at, value in (_points(series, "val") or _points(series, "yVal")).items():
            table.setdefault((at, labels.get(at, str(at + 1))), {})[column] = value
    if table:
        yield names
    for (_, label), values in sorted(table.items()):
        yield [label, *(values.get(column, "") for column in range(1, len(names)))]


def _points(series: Any, kind: str) -> dict[int, str]:
    points: dict[int, str] = {}
    form = series.findtext(f"{{*}}{kind}//{{*}}formatCode")
    for point in series.iterfind(f"{{*}}{kind}//{{*}}pt"):
        at, text = int(point.get("idx")), point.findtext("{*}v") or ""
        with suppress(ValueError):
            text = shown(float(text), form) if form else text
        points[at] = f"{text} {points.get(at, '')}".strip()  # Outer levels of categories come later.
    return points


def shown(value: Any, form: str) -> str:
    """A value as its number format displays it, but never cut to fit a column."""
    if form != "General":
        with suppress(ArithmeticError, ValueError, TypeError, IndexError):
            return str(format_value(value, form)).strip()
    return f"{value:.15g}" if isinstance(value, float) else str(value)
