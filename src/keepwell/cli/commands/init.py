"""`keepwell init`: copy a starting point into a folder."""

from pathlib import Path
from typing import Annotated

import typer

from keepwell.cli.common import as_json, print_json, say
from keepwell.errors import InvalidInput, suggest

_PACKAGE = Path(__file__).parents[2]
_STARTER = "starter"


def register(app: typer.Typer) -> None:
    app.command()(init)


def init(
    name: Annotated[str | None, typer.Argument(help="An assistant: helpdesk, shop or digest.")] = None,
    into: Annotated[Path | None, typer.Option(help="The folder. Default: NAME, or else this one.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout.")] = False,
) -> None:
    """Write a commented config and the starter evals, or a whole assistant. No file is overwritten."""
    folder = into or Path(name or ".")
    written: list[Path] = []
    kept: list[Path] = []
    for relative, content in _files(name or _STARTER).items():
        (written if _write_if_absent(content, folder / relative) else kept).append(folder / relative)
    if json:
        print_json({"written": written, "kept": kept})
        return
    for file in written:
        say(f"Wrote {file}")
    for file in kept:
        say(f"Kept  {file}, which was already there")
    readme = f"Read {folder / 'README.md'}. " if (folder / "README.md") in written else ""
    say(f"\n{readme}Try: keepwell eval {folder / 'evals'}")


def _files(name: str) -> dict[Path, bytes]:
    from keepwell.evals.cases import json_schema

    # A wheel holds the examples inside the package. In a clone they stand beside src.
    examples = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "examples"
    names = [config.parent.name for config in examples.glob("*/keepwell.toml")]
    if name not in names:
        raise InvalidInput(f"There is no assistant {name!r}. {suggest(name, set(names) - {_STARTER})}")
    files = {file.relative_to(examples / name): file for file in sorted((examples / name).rglob("*"))}
    return {
        relative: file.read_bytes()
        for relative, file in files.items()
        if file.is_file() and not any(part.startswith((".", "__")) for part in relative.parts)
    } | {Path("evals/schema.json"): f"{as_json(json_schema())}\n".encode()}


def _write_if_absent(content: bytes, target: Path) -> bool:
    if target.is_symlink() or target.exists():
        return False
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InvalidInput(f"Cannot write {target}: {error.strerror}. Choose a folder with --into.") from None
    return True
