"""Reads a bare answer, such as "Yes, peanuts", together with the question that gives it its meaning."""

import re
from collections.abc import Callable

from keepwell.language.speech import is_personal
from keepwell.language.stance import is_negative
from keepwell.language.text import asks, sentences
from keepwell.memory.safety.signs import names_a_substance

_LONGEST = 60
_YES = re.compile(r"(?:yes|yeah|yep)\b\W*", re.IGNORECASE)
_ASKS_THE_USER = re.compile(
    r"\b(?:do you (?:have|take)|are you (?:allergic|on|taking))\b|^\W*(?:are there )?any\b", re.IGNORECASE
)
_TOPICS = {
    "allergies": "allerg",
    "intolerances": "intoleran",
    "dietary restrictions": "dietary (?:restriction|requirement|need)",
    "medicines": "medication|medicine",
}


def answered(message: str, last_reply: Callable[[], str]) -> list[str]:
    """Such as "Allergies: peanuts". Few messages are bare answers, so the reply is read only then."""
    message = message.strip()
    yes = _YES.match(message)
    answer = message[yes.end() if yes else 0 :].rstrip(".!")
    if len(answer) > _LONGEST or len(sentences(answer)) != 1 or not names_a_substance(answer):
        return []
    if asks(answer) or is_negative(answer) or is_personal(answer):
        return []
    questions = list(filter(asks, sentences(last_reply())))
    # Of several questions, "Rice and beans" could answer any.
    if not yes and len(questions) > 1:
        return []
    asked = " ".join(filter(_ASKS_THE_USER.search, questions)).lower()
    topics = [name for name, pattern in _TOPICS.items() if re.search(pattern, asked)]
    return [f"{' or '.join(topics).capitalize()}: {answer}"] if topics else []
