"""The forms in which ChatGPT, Claude and Open WebUI export a conversation, and what they remember."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from keepwell import limits
from keepwell.language.text import sentence_spans

Json = dict[str, Any]

# ChatGPT's citations and widgets, which mean nothing outside it. An entity's second field is its name.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]{0,99}", ?"([^"]{0,299})"[^\ue201]{0,999}\ue201')
_MARKER = re.compile(" ?\ue200[^\ue201]{0,2000}\ue201|[\ue203\ue204\ue206]|【[^】†]{0,20}†[^】]{0,200}】")
_WORKINGS = re.compile(
    r'<details\s[^>]{0,99}?type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>|\Z)'
    r"|\A\s*<think>.*?</think>",
    re.DOTALL,
)
NO_TEXT = "messages with no text"
NOT_SAID = "system, tool and hidden messages"


@dataclass
class Conversation:
    messages: list[Any] = field(default_factory=list)
    id: str | None = None
    private: bool = False
    # Empty for Keepwell's own forms.
    service: str = ""
    # Its user in that service, where one export can hold several.
    owner: str | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    has_memories: bool = False

    def add(self, role: object, text: str, at: object) -> None:
        if role not in ("user", "human", "assistant"):
            self.skipped[NOT_SAID] += 1
        elif not text.replace("\x00", "").strip():
            self.skipped[NO_TEXT] += 1
        else:
            if len(text := text.strip()) > limits.MESSAGE:
                self.skipped[f"ends of messages past {limits.MESSAGE:,} characters"] += 1
            self.messages.append({"role": role, "content": text[: limits.MESSAGE], "at": at})

    def branch_to(self, nodes: Json, last: object, parent: str) -> list[Json]:
        """The messages that lead to `last`: what its user saw, without the replies that they regenerated."""
        branch: Json = {}
        last = last if last in nodes else next(reversed(nodes), None)
        while isinstance(last, str) and last in nodes and last not in branch:
            branch[last] = nodes[last]
            last = nodes[last].get(parent)
        self.skipped["messages that were edited or regenerated"] += len(nodes) - len(branch)
        return list(reversed(branch.values()))


def reader_of(item: object) -> Callable[[Json], Conversation] | None:
    """On a damaged item, a reader raises `AttributeError`, `KeyError` or `TypeError`."""
    if not isinstance(item, dict) or "role" in item:
        return None
    if "mapping" in item:
        return _chatgpt
    if "chat_messages" in item:
        return _claude
    history = item.get("history")
    is_legacy = isinstance(history, dict) and "messages" in history
    return _open_webui if is_legacy or isinstance(item.get("chat"), dict) else None


def _begun(service: str, id: object) -> Conversation:
    """Its title is left behind: a model wrote it, in words that forgetting the fact could miss."""
    return Conversation(id=f"{service}-{id}" if id else None, service=service)


def _chatgpt(item: Json) -> Conversation:
    found = _begun("chatgpt", item.get("conversation_id") or item.get("id"))
    found.has_memories = any(memories_in(item))
    for node in found.branch_to(item["mapping"], item.get("current_node"), "parent"):
        if message := node.get("message"):
            is_said = (
                message["content"].get("content_type") in ("text", "multimodal_text")
                and (message.get("recipient") or "all") == "all"
                and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
            )
            at = message.get("create_time") or (None if found.messages else item.get("create_time"))
            found.add(is_said and message["author"]["role"], _chatgpt_text(message), at)
    return found


def _chatgpt_text(message: Json) -> str:
    """A part is text, a picture, or the transcript of speech."""
    parts = (
        part.get("text") if isinstance(part, dict) else part for part in message["content"].get("parts") or []
    )
    text = "\n".join(filter(None, parts))
    if not any(sign in text for sign in "\ue200\ue203\ue204\ue206【"):  # The patterns are slow.
        return text
    return _MARKER.sub("", _ENTITY.sub(r"\1", text))


def _claude(item: Json) -> Conversation:
    found, messages = _begun("claude", item.get("uuid")), item["chat_messages"] or []
    nodes = {message.get("uuid"): message for message in messages}
    # Only some exports say which message each one answers.
    if any(message.get("parent_message_uuid") in nodes for message in messages) and None not in nodes:
        messages = found.branch_to(nodes, None, "parent_message_uuid")
    for message in messages:
        # The message's own `text` has the thinking in it too.
        text = _blocks_text(message["content"]) if message.get("content") else message.get("text") or ""
        found.add(message["sender"], text, message.get("created_at") or item.get("created_at"))
        found.skipped["attachments"] += len(message.get("attachments") or [])
    return found


def _blocks_text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n\n".join(block["text"] for block in content if block.get("type") == "text")


def _open_webui(item: Json) -> Conversation:
    chat = item.get("chat") or item
    found = _begun("openwebui", item.get("id") or chat.get("id"))
    found.owner = str(item["user_id"]) if item.get("user_id") else None
    history = chat.get("history") or {}
    messages = chat.get("messages") or []
    if history.get("messages"):
        messages = found.branch_to(history["messages"], history.get("currentId"), "parentId")
    for message in messages:
        text, role = _blocks_text(message.get("content") or ""), message.get("role")
        began = None if found.messages else item.get("created_at") or chat.get("timestamp")
        found.add(
            role, _WORKINGS.sub("", text) if role == "assistant" else text, message.get("timestamp") or began
        )
    return found


def is_claude_memory(item: object) -> bool:
    return isinstance(item, dict) and ("conversations_memory" in item or "project_memories" in item)


def memories_in(item: Json) -> Iterator[Json | str]:
    """Records for `memory.load`, and for each that is left out, the reason."""
    for key, node in (item.get("mapping") or {}).items():
        if (message := node.get("message")) and message.get("recipient") == "bio":
            text = _chatgpt_text(message).strip() or message["content"].get("text") or ""
            at = message.get("create_time") or item.get("create_time")
            is_order = re.match(r"(?i)(forget|delete|remove)\b", text)
            id = f"chatgpt-{item.get('id')}-{key}"
            yield "It asks ChatGPT to forget." if is_order else {"text": text, "created_at": at, "id": id}
    for written in map(str.strip, (item.get("conversations_memory") or "").splitlines()):
        if not re.fullmatch(r"#.*|[*_]+[^*_]*[*_:]+|\W*", written):  # A heading.
            text = re.sub(r"^[-*•] +|\*\*", "", written)
            for start, end in sentence_spans(text):  # Claude gives no ids, so each is known by its words.
                yield {"text": text[start:end], "id": f"claude-{text[start:end]}"}
    yield from ("It is about one of Claude's projects." for _ in item.get("project_memories") or ())
