"""forget_memory. An id is forgotten at once; words, which can match anything, wait for approval."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Any

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, tool
from pydantic import Field

from keepwell import limits
from keepwell.caller import Caller, caller_of
from keepwell.context import CHANGES_MEMORY, HOLD, MEMORY, current_action
from keepwell.errors import InvalidInput, NotFound, Refused
from keepwell.forgetting.forget import Forgetting
from keepwell.records import Depth, Receipt, Removal

_LINES, _LINE = 30, 200
_NOUNS = {"memory": "memories", "sentence": "sentences", "turn": "replies", "action": "waiting actions"}
_NAME = "A memory's id or key; or, if it was never saved, the user's words for what to forget."


def forget_memory_tool(forgetting: Forgetting) -> BaseTool:
    def memory_named(user_id: str, name: str) -> str | None:
        with suppress(NotFound, InvalidInput), forgetting.db.read() as connection:
            return forgetting.memories.find(connection, user_id, name.strip("[] ")).id
        return None

    def run(user_id: str, name: str, preview: bool, depth: Depth, keep: list[str]) -> Receipt:
        if memory := memory_named(user_id, name):
            return forgetting.forget(user_id, memory, preview, depth, keep)
        return forgetting.forget_wording(user_id, name, preview, depth, keep)

    def needs_approval(user_id: str, name: str, depth: Depth) -> bool:
        return depth == "derived" or memory_named(user_id, name) is None

    def hold(caller: Caller, args: dict[str, Any]) -> str | None:
        name = args["id_or_key"]
        depth: Depth = args.get("depth") or "statements"
        if not needs_approval(caller.user_id, name, depth):
            return None
        items = run(caller.user_id, name, True, depth, []).items
        # The request to forget names the thing too, but by itself it is nothing to ask about.
        asking = (caller.thread, caller.position)
        return _described(items) if any((item.thread, item.position) != asking for item in items) else None

    @tool(response_format="content_and_artifact")
    def forget_memory(
        id_or_key: Annotated[str, Field(min_length=1, max_length=limits.MEMORY, description=_NAME)],
        runtime: ToolRuntime[Any, Any],
        depth: Annotated[Depth | None, Field(description="Omit, unless the user names one.")] = None,
        keep: Annotated[list[str] | None, Field(description="Omit. The user fills it in.")] = None,
    ) -> tuple[str, dict[str, Any]]:
        """Erase a memory, or something that was said, from past conversations too. Only if the user asks.

        Do not use it for a fact that has changed: save the new one with `replaces`.
        """
        user_id, depth = caller_of(runtime.context).user_id, depth or "statements"
        try:
            if needs_approval(user_id, id_or_key, depth) and current_action.get() is None:
                raise NotFound("no memory has that id or key, and nothing was approved. Try search_memory.")
            receipt = run(user_id, id_or_key, False, depth, keep or [])
        except (Refused, InvalidInput, NotFound) as error:
            return f"Not forgotten: {error}", {MEMORY: {"status": "refused", "memories": []}}
        lines = ["Forgotten. Confirm that to the user, and do not repeat the fact or save it again."]
        if forgetting.leases.current is None:
            lines.append("This conversation is stored outside Keepwell and could not be cleaned. Say so.")
        if receipt.similar:
            ids = ", ".join(f"[{each.id}]" for each in receipt.similar)
            lines.append(f"These memories stay and may give it away. Offer to forget them too: {ids}")
        if "actions" in receipt.out_of_reach:
            lines.append(receipt.out_of_reach["actions"])
        return "\n".join(lines), {MEMORY: {"status": "forgotten", "memories": []}}

    forget_memory.metadata = {CHANGES_MEMORY: True, HOLD: hold}
    return forget_memory


def _described(items: list[Removal]) -> str:
    counts = ", ".join(f"{_NOUNS[kind]}: {count}" for kind, count in Counter(it.kind for it in items).items())
    lines = [f"This cannot be undone. It would remove {counts}."]
    for item in items[:_LINES]:
        text = " ".join(item.text.split())
        where = f"In {item.thread}" if item.thread else item.kind.capitalize()
        lines.append(f"- {where}: {text[:_LINE]}{'…' * (len(text) > _LINE)}")
    return "\n".join(lines + [f"And {len(items) - _LINES} more."] * (len(items) > _LINES))
