"""Finds the object that a setting names as "module:name"."""

import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from keepwell.errors import ConfigError, suggest


def imported(spec: object, kind: str) -> Any:
    """Text is imported, and anything else is given back. `kind` names it in errors."""
    if not isinstance(spec, str):
        return spec
    module_name, _, name = (part.strip() for part in spec.partition(":"))
    if module_name.endswith(".py") or not all(
        part.isidentifier() for part in f"{module_name}.{name}".split(".")
    ):
        raise ConfigError(f'Cannot load the {kind} {spec!r}. Write it as "module:name", like "shop:refund".')
    # An installed command, unlike `python app.py`, does not look in the working folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = import_module(module_name)
    except ConfigError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise ConfigError(
                f"Cannot load the {kind} {spec!r}: there is no module {module_name!r}. "
                "Put it beside keepwell.toml, or install it."
            ) from None
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise ConfigError(
            f"Cannot load the {kind} {spec!r}: importing {module_name} raised {cause}. Fix the module."
        ) from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [known for known in vars(module) if not known.startswith("_")]
        advice = suggest(name, public) if public else "Define it there."
        place = getattr(module, "__file__", module_name)
        raise ConfigError(f"Cannot load the {kind} {spec!r}: {place} has no {name!r}. {advice}") from None
