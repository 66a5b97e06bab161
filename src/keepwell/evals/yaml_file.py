"""Reads YAML as people type it: text stays as typed, and every value keeps its line."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from keepwell.errors import InvalidInput, TooLarge
from keepwell.evals.cases import Location
from keepwell.text import clean, read_text

FILE_MB = 1
# Aliases let a small file stand for an enormous one.
MOST_VALUES = 200_000
# Under these keys lies data for code, where numbers and booleans are meant as such.
_DATA_KEYS = {"args", "context", "result"}
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9]\d{0,30})(\.\d+)?", re.ASCII)
_CURLY_QUOTED = re.compile("[“„]([^“”]*)[”“]|‘([^‘]*)’")
_CODE_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)


def read_yaml(file: Path) -> tuple[list[Any], dict[Location, int]]:
    """The items of the file's lists, across its documents, and the line of each location."""
    # Fences and no-break spaces come with text that was copied from a chat or a web page.
    text = _CODE_FENCE.sub("", read_text(file, FILE_MB)).replace("\xa0", " ")
    reader = _Reader(file, text)
    try:
        nodes = [
            node
            for document in yaml.compose_all(text, yaml.SafeLoader)
            for node in (document.value if isinstance(document, yaml.SequenceNode) else [document])
            if node.value != ""
        ]
        return [reader.value(node, (index,)) for index, node in enumerate(nodes)], reader.lines
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(file, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InvalidInput(f"{file}:{line}: this line holds a control character. Remove it.") from None
    except RecursionError:
        raise InvalidInput(f"{file}: it nests too deeply, or an alias holds itself. Flatten it.") from None


def _syntax_error(file: Path, text: str, error: yaml.MarkedYAMLError) -> InvalidInput:
    start, mark = error.context_mark, error.problem_mark
    at = mark.index if mark else 0
    scanning = isinstance(error, yaml.scanner.ScannerError)
    # What was left open is found only at a later line, often the last.
    if start and (scanning or text.startswith(("[", "{"), start.index)):
        mark = start
    if text.startswith("\t", at):
        fix = "Use spaces, not tabs"
    elif scanning and "\\" in text[at - 2 : at]:
        fix = "Put text with a backslash in single quotes"
    else:
        fix = "Check the indentation, and put text that holds : # ? [ ] { } or * in quotes"
    return InvalidInput(f"{file}:{mark.line + 1 if mark else 1}: not valid YAML: {error.problem}. {fix}.")


class _Reader:
    def __init__(self, file: Path, text: str) -> None:
        self.file = file
        self.text = text
        self.lines: dict[Location, int] = {}
        self.count = 0

    def value(self, node: yaml.Node, at: Location) -> Any:
        self.count += 1
        if self.count > MOST_VALUES:
            raise TooLarge(f"{self.file}: it holds over {MOST_VALUES:,} values. Split it.")
        self.lines.setdefault(at, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*at, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, at)
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node, at)

    def _mapping(self, node: yaml.MappingNode, at: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text. Put text that holds { or [ in quotes")
            if key.value == "<<":
                for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._error(key, "<< merges keys and values only. Give it an alias of some")
                    merged = {**self.value(source, at), **merged}
            elif key.value in own:
                raise self._error(key, f"{key.value!r} is given twice. Keep one, with a list if it takes one")
            else:
                self.lines[*at, key.value] = key.start_mark.line + 1
                own[key.value] = self.value(item, (*at, key.value))
        return {**merged, **own}

    def _scalar(self, node: yaml.ScalarNode, at: Location) -> Any:
        # An emoji that was escaped as two surrogates, as JSON writes it, is one character.
        text = clean(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        if node.style is not None:
            return text
        if not text:
            return None
        if re.compile(r" +#\d").match(self.text, node.end_mark.index):
            raise self._error(node, "YAML drops the # and all after it. Put the whole text in quotes")
        if quoted := _CURLY_QUOTED.fullmatch(text):
            return quoted[1] or quoted[2] or ""
        if _DATA_KEYS.intersection(at) and at[-1] != "contains" and _JSON_SCALAR.fullmatch(text.lower()):
            return json.loads(text.lower())
        return text

    def _error(self, node: yaml.Node, message: str) -> InvalidInput:
        return InvalidInput(f"{self.file}:{node.start_mark.line + 1}: {message}.")
