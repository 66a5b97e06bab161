"""Finds case files and checks them, so that a mistake is reported before any model is called."""

import hashlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from keepwell.errors import InvalidInput, suggest
from keepwell.evals.cases import Call, Case, Location, Origin, origin_of
from keepwell.evals.yaml_file import read_yaml

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

_PROBLEMS = {
    "missing": "is missing. Add it",
    "string_type": "must be text. Put text that holds : [ or { in quotes",
    "model_type": "must hold keys and values. Write key: value, with a space after the colon",
    "dict_type": "must hold keys and values. Write key: value, with a space after the colon",
    "list_type": "must be a list. Write it like [first, second]",
    "too_short": "has too few items to check anything. Add to it, or remove it",
}
_importing = threading.RLock()


def load_cases(*paths: str | Path) -> list[Case]:
    """The cases in these YAML files, and in those under these folders. Finding none is an error."""
    files = {file.resolve(): file for path in paths for file in _files(Path(path))}
    cases = [case for file in files.values() for case in _cases(file)]
    if not cases:
        places = ", ".join(map(str, paths))
        raise InvalidInput(f"There is no case in {places}. Write one, or get some with: keepwell init")
    return cases


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InvalidInput(f"There is no file or folder {path}. Check the path, or run: keepwell init")
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def _cases(file: Path) -> list[Case]:
    items, lines = read_yaml(file)
    cases: dict[str, Case] = {}
    for index, item in enumerate(items):
        origin = Origin(file, lines, (index,))
        try:
            case = Case.model_validate(item, context=origin)
        except ValidationError as error:
            raise _explain(error, origin) from None
        if case.name in cases:
            raise InvalidInput(f"{origin.where('name')}: another case is named {case.name!r}. Rename one.")
        _check_files(case)
        cases[case.name] = case
    return list(cases.values())


def _explain(error: ValidationError, origin: Origin) -> InvalidInput:
    # A misspelt key also makes the right one missing: name the cause, not the effect.
    problem = min(error.errors(), key=lambda found: found["type"] != "at_key")
    location = problem["loc"]
    if problem["type"] == "at_key":
        location = (*location, problem["ctx"]["key"])
    own = problem["ctx"]["error"] if problem["type"] == "value_error" else None
    message = str(own or _PROBLEMS.get(problem["type"]) or problem["msg"])
    key = next((part for part in reversed(location) if isinstance(part, str)), None)
    subject = "this case" if key is None else "this step" if location[-2:-1] == ("steps",) else repr(key)
    message = message.removeprefix("Input ").rstrip(".")
    return InvalidInput(f"{origin.where(*location)}: {subject} {message}{'' if message[-1] == '?' else '.'}")


def _check_files(case: Case) -> None:
    needed: list[tuple[Location, str]] = [
        (("given", "documents", index), document.path)
        for index, document in enumerate(case.given.documents)
        if document.text is None
    ]
    for index, step in enumerate(case.steps):
        needed += [(("steps", index, "run"), step.run.rpartition(":")[0])] if step.run else []
        needed += [(("steps", index, "expect", "python"), it.rpartition(":")[0]) for it in step.expect.python]
    for location, name in needed:
        if not beside(case, name).exists():
            where = origin_of(case).where(*location)
            raise InvalidInput(f"{where}: there is no {name}. Give a path that starts at this file's folder.")


def unknown_name(case: Case, tools: "Sequence[BaseTool]") -> str | None:
    """The first tool or argument that does not exist. A typo under not_tools would pass for ever."""
    offered = {tool.name: tool for tool in tools}
    for location, call in _calls(case):
        if problem := _wrong_tool(call.name, offered) or _wrong_argument(call, offered[call.name]):
            return f"{origin_of(case).where(*location)}: {problem}"
    return None


def _calls(case: Case) -> Iterator[tuple[Location, Call]]:
    for name in case.given.tools:
        yield ("given", "tools", name), Call(name=name)
    for index, step in enumerate(case.steps):
        # A function may run an agent of its own, with tools that this assistant does not know.
        for check in ("pending", "submitted", "executed", *(() if step.run else ("tools", "not_tools"))):
            for call in getattr(step.expect, check):
                yield ("steps", index, "expect", check), call


def _wrong_tool(name: str, offered: "dict[str, BaseTool]") -> str | None:
    if name in offered:
        return None
    hint = suggest(name, offered)
    if name == "web_search":
        hint = "Give it a stub under given.tools."
    elif name.lower() in ("none", "no", "false", "null", "nothing", "~"):
        hint = "Write [] for none."
    return f"no tool {name!r} is on offer. {hint}"


def _wrong_argument(call: Call, tool: "BaseTool") -> str | None:
    for name, wanted in call.args.items():
        if name not in tool.args:
            return f"{call.name} has no argument {name!r}. {suggest(name, tool.args)}"
        is_plain = tool.args[name].get("type") in ("string", "integer", "number", "boolean")
        if is_plain and isinstance(wanted, dict) and wanted.keys() != {"contains"}:
            return f"the argument {name!r} can never equal a table. Give a value, or {{contains: text}}."
    return None


def beside(case: Case, name: str) -> Path:
    return (origin_of(case).file.parent / Path(name.replace("\\", "/")).expanduser()).resolve()


def load_function(case: Case, reference: str) -> Callable[..., Any]:
    """The function that `file.py:name` stands for. Each file is imported once."""
    path, _, name = reference.rpartition(":")
    file = beside(case, path)
    # Named by its whole path, because two folders may each hold a checks.py.
    module_name = f"keepwell_eval_{hashlib.sha256(bytes(file)).hexdigest()[:16]}"
    with _importing:
        if module_name not in sys.modules:
            _import(file, module_name)
    names = vars(sys.modules[module_name])
    functions: dict[str, Callable[..., Any]] = {key: value for key, value in names.items() if callable(value)}
    if name not in functions:
        raise InvalidInput(f"{path} has no function {name!r}. {suggest(name, functions)}")
    return functions[name]


def _import(file: Path, module_name: str) -> None:
    spec = importlib.util.spec_from_file_location(module_name, file)
    assert spec and spec.loader
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # So that it can import the files beside it, as a script can.
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[module_name]
        raise
