"""`keepwell memory edit`: the memories in the person's own editor."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from keepwell.api.user import User
from keepwell.cli.common import Options, warn
from keepwell.errors import ConfigError, InvalidInput, KeepwellError, NotFound, Refused
from keepwell.memory.io.editing import Line, Original, Shown, difference, page, parse, render
from keepwell.memory.io.reading import LIMIT_MB
from keepwell.text import read_text

_PAGE = "memories.md"
_SHOWN = "shown.json"
_PREFIX = "keepwell-edit-"


def edit_memories(options: Options, resume: Path | None) -> None:
    editor = _editor()
    with options.open_user() as user:
        if resume:
            file, untouched = resume.resolve(), None
            shown = _read_shown(file, user.id)
        else:
            # A private folder of its own, so that the editor's swap and backup files go with it.
            file = Path(tempfile.mkdtemp(prefix=_PREFIX), _PAGE)
            untouched, shown = page(user.memory.list())
            _write(file, untouched, shown, user.id)
        try:
            _run(editor, file)
            done = _apply(user, file, read_text(file, LIMIT_MB), shown)
        except BaseException:
            if not file.exists() or (untouched and file.read_bytes() == untouched.encode()):
                shutil.rmtree(file.parent, ignore_errors=True)
            else:
                again = options.command_line("memory", "edit", "--resume", str(file))
                warn(f"Your edits are kept. To go on with them, run: {again}")
            raise
    shutil.rmtree(file.parent, ignore_errors=True)
    options.show({name: done[name] for name in ("added", "changed", "forgotten")}, _summary(done))


def _editor() -> list[str]:
    named = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    if not named.strip() and sys.stdin.isatty():
        named = next(filter(shutil.which, ("nano", "vi", "notepad")), "")
    with suppress(ValueError):
        words = [named] if shutil.which(named) else shlex.split(named, posix=os.name != "nt")
        if words and shutil.which(words[0]):
            return words
    raise ConfigError('There is no editor to run. Set EDITOR to one, such as "nano" or "code --wait".')


def _run(editor: list[str], file: Path) -> None:
    try:
        status = subprocess.run([*editor, str(file)], check=False).returncode
    except OSError as error:
        raise ConfigError(f"Cannot run the editor {editor[0]}: {error.strerror}. Check EDITOR.") from None
    if status:
        raise KeepwellError(f"The editor exited with status {status}, so nothing was changed.")


def _write(file: Path, text: str, shown: Shown, user_id: str) -> None:
    file.write_bytes(text.encode())
    file.with_name(_SHOWN).write_text(json.dumps({"user": user_id, "shown": shown}), encoding="utf-8")


def _read_shown(file: Path, user_id: str) -> Shown:
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(file.with_name(_SHOWN).read_text(encoding="utf-8"))
        if file.parent.name.startswith(_PREFIX) and file.name == _PAGE and kept["user"] == user_id:
            return {id: Original(*original) for id, original in kept["shown"].items()}
    raise InvalidInput(f"{file} was not left by this user's edit. Run the command that the failed edit gave.")


def _apply(user: User, file: Path, text: str, shown: Shown) -> Counter[str]:
    """On any failure the file is left holding just the lines that were not applied."""
    if not text.strip():
        raise InvalidInput("The file is empty, so nothing was changed. To forget all, keep the headings.")
    changes = difference(shown, parse(text))
    waiting = dict.fromkeys([*changes.rewritten, *changes.moved, *changes.added], "")
    done: Counter[str] = Counter()
    try:
        for line in list(waiting):
            try:
                _save(user, line, shown)
            except (Refused, InvalidInput, NotFound) as error:
                waiting[line] = f"Not saved: {error}"
            else:
                del waiting[line]
                done["changed" if line.id else "added"] += 1
        # Last, so that what was just saved counts among the memories that forgetting spares.
        while changes.deleted:
            with suppress(NotFound):
                # A line that is left in the file stays, even if it says the same.
                planned = user.memory.forget(changes.deleted[-1], preview=True).items
                twins = [item.id for item in planned if item.rule == "same fact"]
                user.memory.forget(changes.deleted[-1], keep=twins)
            changes.deleted.pop()
            done["forgotten"] += 1
    finally:
        if waiting or changes.deleted:
            ids = [*changes.deleted, *(line.id for line in waiting if line.id)]
            _write(file, render(waiting), {id: shown[id] for id in ids}, user.id)
    if waiting:
        for reason in waiting.values():
            warn(reason)
        raise KeepwellError(f"{len(waiting)} of the lines could not be saved. The rest: {_summary(done)}")
    return done


def _save(user: User, line: Line, shown: Shown) -> None:
    if line.id is None:
        user.memory.save(line.text, key=line.key, pinned=line.pinned or None)
        return
    content, was_pinned, had_key = shown[line.id]
    pinned = None if line.pinned == was_pinned else line.pinned
    if line.content == content:
        user.memory.edit(line.id, pinned=pinned)
        return
    if had_key and line.key is None:
        raise InvalidInput("A memory cannot lose its key. Put the key back, between backticks.")
    holder = user.memory.get(line.key) if line.key else None
    if line.key is None or (holder and holder.id == line.id):
        user.memory.edit(line.id, text=line.text, pinned=pinned)
    elif holder:
        raise InvalidInput("Another memory has that key. Change that one's line instead.")
    else:
        # The edit fails if the memory has changed meanwhile, and tells its expiry.
        old = user.memory.edit(line.id)
        user.memory.save(line.text, line.key, line.pinned, replaces=old.id, expires=old.expires_at)


def _summary(done: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in done.items()) + "." if done else "No changes."
