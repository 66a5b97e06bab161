"""Requests that a chat client makes for itself: titles, tags, follow-ups, summaries and the like.

They quote the conversation, so as turns they would store it again and save its facts again. They are answered
here, with no model and no storage.
"""

import json
import re

from keepwell.errors import InvalidInput
from keepwell.text import clean

# Open WebUI's names for its tasks, each with the field that its template asks for and the answer.
_EMPTY_ANSWERS: dict[str, tuple[str, object]] = {
    "follow_up_generation": ("follow_ups", []),
    "tags_generation": ("tags", ["General"]),
    "query_generation": ("queries", []),
    "autocomplete_generation": ("text", ""),
    "image_prompt_generation": ("prompt", ""),
    "function_calling": ("tool_calls", []),
}
_TITLE, _EMOJI, _COMPACTION = "title_generation", "emoji_generation", "context_compaction"
# A real summary would keep, in the client, what the user may later have Keepwell forget.
_SUMMARY = "The earlier messages are held by the assistant."
_SUMMARY_TAG = "openwebui_context_summary"

_QUOTE = re.compile(
    r"<chat_history>|^#* ?(chat history|conversation|messages being compacted):|^(?=\W{0,3}user:)",
    re.IGNORECASE | re.MULTILINE,
)
_FIRST_USER_LINE = re.compile(r"^\W{0,3}user: ?(\S.*)", re.IGNORECASE | re.MULTILINE)
# A person may ask for a title too. A client's request always limits the length, and speaks of nobody.
_ASKS_FOR_A_LABEL = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(generate|create|write|provide)\b",
        r"\b(title|tags)\b",
        r"\b(conversation|chat history)\b",
        r"\b(concise|short|brief|\d[ -]words?|\d-\d)\b",
    )
]
_PERSONAL = re.compile(r"\b(I|me|my|we|us|our)\b", re.IGNORECASE)
_LONGEST_REQUEST = 600


def answer_client_task(text: str, named: str | None = None, as_json: bool = False) -> str | None:
    """None if `text` is a person's message. `named` is the task's name, if the client sent one."""
    quote = _QUOTE.search(text)
    request, quoted = (text[: quote.start()], text[quote.end() :]) if quote else (text, "")
    # An older Open WebUI leaves the placeholder in its header as it is.
    task = named if named and named != "{{TASK}}" else _recognise(request.lstrip(), bool(quote))
    if task is None:
        return None
    if task in _EMPTY_ANSWERS:
        return json.dumps(dict([_EMPTY_ANSWERS[task]]))
    if task == _EMOJI:
        return "🙂"
    if task == _COMPACTION:
        return f"<{_SUMMARY_TAG}>{_SUMMARY}</{_SUMMARY_TAG}>" if f"<{_SUMMARY_TAG}>" in text else _SUMMARY
    if task != _TITLE:
        raise InvalidInput("Keepwell does not do this task. Give Open WebUI another model for its tasks.")
    first = _FIRST_USER_LINE.search(quoted)
    title = clean(" ".join(first[1].split()[:6])[:60]) if first else "Chat"
    if as_json and "language" in request:
        # LibreChat's schema requires the field.
        return json.dumps({"language": "", "title": title}, ensure_ascii=False)
    return json.dumps({"title": title}, ensure_ascii=False) if as_json or '"title"' in request else title


def _recognise(request: str, quotes_a_chat: bool) -> str | None:
    if request.startswith("Your task is to reflect the speaker's"):
        return _EMOJI
    if not quotes_a_chat:
        return None
    if request.startswith("### Task:\nSummarize the conversation history"):
        return _COMPACTION
    if request.startswith("### Task:"):
        asked = (task for task, (field, _) in _EMPTY_ANSWERS.items() if f'"{field}"' in request)
        if task := next(asked, _TITLE if '"title"' in request else None):
            return task
    elif len(request) > _LONGEST_REQUEST or _PERSONAL.search(request):
        return None
    return _TITLE if all(part.search(request) for part in _ASKS_FOR_A_LABEL) else None
