"""Tells a writer's own words from what they pasted or quoted, and what kind of thing a sentence says.

The cues are English, with the first-person words of a few other languages.
"""

import re
from collections import Counter

from keepwell.language.text import sentence_spans

Span = tuple[int, int]

# Longer than this, a "sentence" is a log line or a table.
_LONGEST = 500
_TOO_SHORT_FOR_A_SUBJECT = 7
_WRITINGS = (
    r"e-?mail|mail|message|letter|text|post|review|article|note|essay|draft|story|poem|lyrics|quote|comment"
    r"|transcript|excerpt|passage|paragraph|sentence|ticket|complaint|reply|bio|speech|script|dialogue|form"
)
_TEXT_TASKS = (
    r"translat|summari[sz]|proof-?read|re-?writ|re-?phras|paraphras|reword|edit|correct|polish|shorten|fix"
    r"|improve|classify|analy[sz]e|critique|respond to|reply to|answer"
)
_SET_APART = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)|^[ \t]*>[^\n]*|<(\w{1,30})>.{0,5000}?</\1>",
    re.DOTALL | re.MULTILINE,
)
_QUOTATION = re.compile(
    r"\"[^\"]{1,2000}\"|“[^“”]{1,2000}”|„[^„“]{1,2000}“|«[^«»]{1,2000}»|「[^「」]{1,2000}」|`[^`\n]{1,500}`"
    r"|(?<!\w)['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,500}['’](?!\w)"
)
# All that follows one of these is someone else's.
_PASTE_BEGINS = re.compile(
    r"(?<!\w)(?:"  # Or each branch would be tried at each letter.
    rf"(?:\b(?:{_TEXT_TASKS})\w*|\b(?:{_WRITINGS})s?|\bwr[io]tes?|\bsa(?:id|ys)|\bsent|\basks|\breads"
    r"|\btexted|\bposted|\breplied|\bpasted?|\bforward\w*|\bthe following)\b[^.!?:\n]{0,60}:(?=\s)"
    rf"|\b(?:(?:{_TEXT_TASKS})\w* (?:this|these|the following)|(?:this|the following|here(?:'s| is) (?:an?"
    r"|the))"
    rf" (?:\w+ )?(?:{_WRITINGS})|(?:{_WRITINGS}) below)\b[^\n]{{0,100}}\n"
    r"|\b(?:this|these) (?:\w+ )?from [^.!?:\n]{1,40}:(?=\s)"
    r"|^(?:please )?(?:(?:translate|proof-?read|re-?write|re-?phrase|summari[sz]e)(?: (?:in)?to \w+)?"
    r"|(?:fix|correct|check) (?:the|my) (?:grammar|spelling|typos))(?:[.!](?= )|[.!]?$)"
    r"|(?:^|(?<=[.!?] ))(?:from|subject):\s|^-+ ?(?:forwarded|original) message"
    r"|\bdear (?!assistant)[\w .]{1,40},$)",
    re.IGNORECASE | re.MULTILINE,
)
# All that comes before one of these is someone else's.
_PASTE_ENDS = re.compile(
    rf"\b(?:{_TEXT_TASKS})\w* (?:the (?:(?:{_WRITINGS}|chat) )?above\b"
    rf"|(?:this|that) (?:{_WRITINGS}|chat)\W{{0,9}}\Z)",
    re.IGNORECASE,
)
_LETTER = re.compile(
    r"^(?:hi|hello|hey) (?!assistant|keepwell|there)\w{1,20},$.{1,5000}?"
    r"^(?:(?:best|kind|warm|many) )?(?:best|regards|wishes|thanks|cheers|sincerely|love),?\n[\w .]{1,40}$",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_SPEAKERS_LINE = re.compile(r"^(?:\[[^\]\n]{1,30}\] )?([A-Z][\w .]{0,30}): [^\n]+", re.MULTILINE)
# "Please note:" and "as I said:" introduce the writer's own words.
_OWN_PREFACE = re.compile(
    r"(?:^|[.!?]\s+|\b(?:please|side|quick|one|a|to) )note(?: for you| to self| about me)?:$"
    r"|\bI (?:\w+ )?said\b[^:]*:$|\bcorrection:$|\bfor (?:the|your) (?:\w+ )?(?:form|notes):$",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(
    r"\b(?:i|im|ive|me|my|mine|myself|we|our|ours|ich|mein\w{0,2}|mir|je|j(?=['’])|mon|mes|yo|mi|mis|soy"
    r"|tengo|sono|mio|mia|sou|meu|minha|tenho|ik|mijn|я|меня|мне|мо[йяи])\b|[我私僕]|저는|나는"
    # Chat drops the subject: "Can't stand cilantro."
    r"|^(?:(?:really|just|also|never) )?(?:love|hate|prefer|can['’]?t stand|not a (?:big )?fan|big fan)\b",
    re.IGNORECASE,
)
_STANCE = re.compile(
    r"\b(?:prefer\w*|lov(?:e|ed|ing)|(?<!['’]d )(?<!would )lik(?:e|ed|ing)|enjoy\w*|ador\w+|hat(?:e|ed)"
    r"|dislik\w+|avoid\w*|stand|fan|favou?rite|allerg\w+|never|always|usually|typically|tend|rather|into"
    r"|drawn|appreciat\w+|aversion|steer clear|stay away|only|refuse)\b",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:used to|any ?more|no longer|not so much|these days|nowadays|lately|but now|instead|changed?"
    r"|switch\w*|moved|quit|stopped|g[ai]ven? (?:it |them |that )?up|gr[eo]wn? (?:out|tired)"
    r"|gone off|tired of|sick of|lost interest|left|cancel\w*|remove\w*|delete\w*|drop\w*|scratch that"
    r"|take (?:that|it) back|turns out|after all|sold|finished|completed|done|managed to|able to|already"
    r"|postponed|rescheduled|now)\b",
    re.IGNORECASE,
)
# It has no subject of its own, so only its place says what it takes back.
_TAKES_BACK = re.compile(
    r"(?:\bnot|n['’]t) any ?more\b|\bscratch that|\btake (?:that|it) back|\bg[ai]ven? (?:it|them|that) up"
    r"|\b(?:gone off|tired of|sick of|quit|stopped|sold) (?:it|them|that)\b"
    r"|\b(?:it|them|that) any ?more\b",
    re.IGNORECASE,
)
_FOR_ADVICE = re.compile(
    r"\b(?:recommend|suggest|advi[cs]e|ideas?|tips|options|best|good|should|plan|book|order|buy|pick|choose|find"
    r"|recipe|menu|draft)",
    re.IGNORECASE,
)
_HOW_TO = re.compile(r"how (?:do|can|would) I\b", re.IGNORECASE)
_PLEASANTRY = re.compile(
    r"(?:\W*\b(?:hi|hello|hey|there|good|morning|afternoon|evening|night|thanks?|you|so|very|much|a|lot|ok"
    r"|okay|great|cool|nice|perfect|sure|yes|yeah|yep|no|nope|bye|goodbye|see|later|cheers|please|how|are|is"
    r"|it|going|doing|today|that|s|sounds|got|again|lol|haha|i|m|am|fine|well|what|up|have|day|for|the|your"
    r"|helps?|all|never|mind|still)\b)*\W*",
    re.IGNORECASE,
)


def own_sentences(text: str) -> list[Span]:
    """The sentences that are the writer speaking. One that quotes a title or a few words still is."""
    masked = _without_letters_and_chats(_SET_APART.sub(_blank, text))
    if found := _PASTE_ENDS.search(masked):
        masked = "\0" * found.start() + masked[found.start() :]
    for found in _PASTE_BEGINS.finditer(masked):
        if not _OWN_PREFACE.search(masked[max(0, found.start() - 20) : found.end()]):
            masked = masked[: found.end()]
            break
    masked = _QUOTATION.sub(lambda found: _blank(found) if _is_speech(found[0][1:-1]) else found[0], masked)
    return [
        (start, end)
        for start, end in sentence_spans(text)
        if end - start <= _LONGEST and masked[start:end] == text[start:end]
    ]


def _without_letters_and_chats(text: str) -> str:
    # With nothing around it, a letter is the writer's own.
    text = _LETTER.sub(lambda found: found[0] if found[0] == text.strip() else _blank(found), text)
    # A form has labels too, but none of them twice.
    speakers = Counter(_SPEAKERS_LINE.findall(text))
    return _SPEAKERS_LINE.sub(_blank, text) if 1 < len(speakers) < speakers.total() else text


def _is_speech(quoted: str) -> bool:
    return is_personal(quoted) or len(sentence_spans(quoted)) > 1


def _blank(found: re.Match[str]) -> str:
    return "\0" * len(found[0])


def is_personal(sentence: str) -> bool:
    return _FIRST_PERSON.search(sentence) is not None


def takes_a_stance(sentence: str) -> bool:
    return _STANCE.search(sentence) is not None


def tells_of_change(sentence: str) -> bool:
    return _CHANGE.search(sentence) is not None


def takes_back_the_last(sentence: str) -> bool:
    return len(sentence.split()) <= _TOO_SHORT_FOR_A_SUBJECT and _TAKES_BACK.search(sentence) is not None


def depends_on_the_asker(request: str) -> bool:
    """It asks for advice or speaks of the writer, where "What causes tides?" has one answer for all."""
    return _FOR_ADVICE.search(request) is not None or is_personal(_HOW_TO.sub("", request))


def is_pleasantry(text: str) -> bool:
    return len(text) <= 80 and _PLEASANTRY.fullmatch(text) is not None
