"""A run's results as JSON and as JUnit XML."""

import re
from collections import Counter
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from keepwell.evals.results import SKIP_REASON, CaseResult

# XML 1.0 cannot hold these, not even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def counts(results: list[CaseResult]) -> dict[str, int]:
    found = Counter("errors" if result.status == "error" else result.status for result in results)
    return {name: found[name] for name in ("passed", "failed", "errors", "skipped")}


def json_report(results: list[CaseResult]) -> dict[str, Any]:
    cases = [
        {
            "name": result.name,
            "status": result.status,
            "pass_rate": result.passes / len(result.attempts) if result.attempts else None,
            "all_passed": result.status == "passed",
            **asdict(result),
        }
        for result in results
    ]
    return {**counts(results), "cases": cases}


def junit_report(results: list[CaseResult]) -> bytes:
    root = ElementTree.Element("testsuites", _totals(results), name="keepwell")
    for file in dict.fromkeys(result.file for result in results):
        own = [result for result in results if result.file == file]
        suite = ElementTree.SubElement(root, "testsuite", {"name": _xml(file), **_totals(own)})
        for result in own:
            _add_case(suite, result)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add_case(suite: ElementTree.Element, result: CaseResult) -> None:
    names = {"name": _xml(result.name), "classname": _xml(result.file), "file": _xml(result.file)}
    case = ElementTree.SubElement(suite, "testcase", names, time=_seconds([result]))
    if result.status == "skipped":
        ElementTree.SubElement(case, "skipped", message=SKIP_REASON)
    elif result.status != "passed":
        details = _xml(result.explain())
        message = f"{result.passes} of {len(result.attempts)} passed on {_xml(result.model)}: {details[:300]}"
        tag = "error" if result.status == "error" else "failure"
        ElementTree.SubElement(case, tag, message=" ".join(message.split())).text = details


def _totals(results: list[CaseResult]) -> dict[str, str]:
    found = counts(results)
    return {
        "tests": str(len(results)),
        "failures": str(found["failed"]),
        "errors": str(found["errors"]),
        "skipped": str(found["skipped"]),
        "time": _seconds(results),
    }


def _seconds(results: list[CaseResult]) -> str:
    return f"{sum(attempt.seconds for result in results for attempt in result.attempts):.3f}"


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
