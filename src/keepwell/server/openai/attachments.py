"""Chat clients put the text of attached files before the user's words, in the same message.

Stored as the user's turn, a file would count as something that they said, and would come back with every
message after a fact in it was forgotten. So only their own words are kept.
"""

import re

NOTICE = "Attached files are not read here. Paste the part that matters, or have it added to the documents."
_OPEN_WEBUI = re.compile(
    r"\s*<attached_files>.*?</attached_files>"
    # Passages from files, unless this is a task whose quoted chat happens to hold the tag.
    r"|\s*### Task:(?>(?:(?!<chat_history>|### Previous Summary).){0,5000}?<context>).*</context>",
    re.S,
)
_QUERY = re.compile(r"\s*<user_query>(.*?)</user_query>(.*)", re.S)
_LIBRECHAT = "Attached document(s):\n```md"
_FENCE = re.compile(r"^```(.*)$", re.MULTILINE)


def own_words(text: str) -> str:
    """`text` itself if nothing is attached."""
    if text.startswith(_LIBRECHAT):
        return _after_fence(text.removeprefix(_LIBRECHAT))
    # A message may have both a list of files and passages from them.
    for _ in range(2):
        if attached := _OPEN_WEBUI.match(text):
            rest = text[attached.end() :]
            text = (query[2].strip() or query[1] if (query := _QUERY.match(rest)) else rest).strip()
    return text


def _after_fence(text: str) -> str:
    """The file and the user's words may hold fenced blocks too. In doubt, the file is taken to be longer."""
    fences, end = list(_FENCE.finditer(text)), len(text)
    last_word = len(text.rstrip())
    for number, fence in enumerate(fences):
        names_a_language = bool(fence[1].strip())
        if number % 2 and names_a_language:
            break  # Inside the file this one would close a block, so the file has ended.
        if not number % 2 and not names_a_language and fence.end() < last_word:
            end = fence.end()
    return text[end:].strip()
