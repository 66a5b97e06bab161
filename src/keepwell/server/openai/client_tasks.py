"""Requests that a chat client makes for itself: titles, tags, follow-ups and the like.

They quote the conversation, so as turns they would store it again and save its facts again. They are answered
here, with no model and no storage.
"""

import json
import re

from keepwell.text import clean

_HISTORY = re.compile(r"<chat_history>|^#* ?(chat history|conversation):", re.IGNORECASE | re.MULTILINE)
# Open WebUI's templates open with the heading; other clients ask in a sentence.
_ASKS = re.compile(
    r"\s*(### Task:|[^\n]{0,200}\b(generate|create|write|provide)\b[^\n]{0,80}\b(title|tags)\b)",
    re.IGNORECASE,
)
_NAMES_A_TASK = re.compile(
    r"(title|tags|follow-up)[^\n]{0,160}\b(chat history|conversation)\b", re.IGNORECASE
)
_FIRST_USER_LINE = re.compile(r"^\W{0,3}user: ?(\S.*)", re.IGNORECASE | re.MULTILINE)
_EMPTY_ANSWERS: dict[str, object] = {
    "follow_ups": [],
    "tags": ["General"],
    "queries": [],
    "text": "",
    "prompt": "",
}


def answer_client_task(text: str) -> str | None:
    """None if `text` is a person's message."""
    if text.startswith("Your task is to reflect the speaker's"):
        return "🙂"
    if not _ASKS.match(text):
        return None
    history = _HISTORY.search(text)
    is_template = text.lstrip().startswith("### Task:")
    # A person may ask for a title too, but does not paste a transcript in a client's form.
    quotes = history or _FIRST_USER_LINE.search(text)
    if not (history and is_template) and not (quotes and _NAMES_A_TASK.search(text[:400])):
        return None
    task, quoted = (text[: history.start()], text[history.end() :]) if history else (text, text)
    for field, empty in _EMPTY_ANSWERS.items():
        if f'"{field}"' in task:
            return json.dumps({field: empty})
    first = _FIRST_USER_LINE.search(quoted)
    title = clean(" ".join(first[1].split()[:6])[:60]) if first else "Chat"
    return json.dumps({"title": title}, ensure_ascii=False) if '"title"' in task else title
