"""Asks the person at the terminal to approve, edit or reject an action."""

import json
import sys
from dataclasses import dataclass, replace
from typing import Any

from prompt_toolkit import prompt
from prompt_toolkit.application import get_app_session
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from keepwell.cli.chat.view import PlainView
from keepwell.cli.common import one_line_json, plain
from keepwell.records import Action


@dataclass(frozen=True)
class Decision:
    approve: bool
    args: dict[str, Any] | None = None
    reason: str | None = None


def ask_for_decision(action: Action, args: dict[str, Any], view: PlainView) -> Decision | None:
    """None leaves the action pending, as do Ctrl-C and Ctrl-D. There is no default answer."""
    try:
        while True:
            _drop_typed_ahead()
            answer = prompt("[a]pprove, [e]dit, [r]eject or [l]ater? ").strip().lower()
            if answer in ("a", "approve", "y", "yes"):
                return Decision(True, args=None if args == action.args else args)
            if answer in ("r", "reject", "n", "no"):
                return Decision(False, reason=prompt("Why? (optional) ").strip() or None)
            if answer in ("l", "later"):
                return None
            if answer in ("e", "edit"):
                view.aside("Change each value, or press Enter to keep it. Alt-Enter starts a new line.")
                args = {name: _edited(name, value, view) for name, value in args.items()}
                view.action(replace(action, args=args))
    except (KeyboardInterrupt, EOFError):
        return None


def new_line_keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


def _edited(name: str, value: Any, view: PlainView) -> Any:
    text = value if isinstance(value, str) else one_line_json(value)
    while True:
        shown = plain(text)
        typed = prompt(f"{plain(name)}: ", default=shown, key_bindings=new_line_keys())
        text = text if typed == shown else typed
        if isinstance(value, str):
            return text
        try:
            return json.loads(text)
        except ValueError:
            view.problem("This value is JSON: a number, true, false, null, a list, or text in double quotes.")


def _drop_typed_ahead() -> None:
    """A "yes" typed before the arguments were shown is not an approval of them."""
    clear_typeahead(get_app_session().input)
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
