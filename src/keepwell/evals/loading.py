"""Finds case files and checks them, so that a mistake is reported before any model is called."""

import hashlib
import importlib.util
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from keepwell.errors import InvalidInput, suggest
from keepwell.evals.cases import Case, Location, Origin
from keepwell.evals.yaml_file import read_yaml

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
            case = Case.model_validate(item)
        except ValidationError as error:
            raise _explain(error, origin) from None
        if case.name in cases:
            raise InvalidInput(f"{origin.where('name')}: another case is named {case.name!r}. Rename one.")
        case._origin = origin
        _check_files(case)
        cases[case.name] = case
    return list(cases.values())


def _explain(error: ValidationError, origin: Origin) -> InvalidInput:
    # A misspelt key also makes the right one missing: name the cause, not the effect.
    problem = min(error.errors(), key=lambda found: found["type"] != "at_key")
    location = problem["loc"]
    if problem["type"] == "at_key":
        location = (*location, problem["ctx"]["key"])
    message = _PROBLEMS.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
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
            where = case._origin.where(*location)
            raise InvalidInput(f"{where}: there is no {name}. Give a path that starts at this file's folder.")


def beside(case: Case, name: str) -> Path:
    return (case._origin.file.parent / Path(name.replace("\\", "/")).expanduser()).resolve()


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
