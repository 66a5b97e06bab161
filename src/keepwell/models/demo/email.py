"""The demo model's rule for email. It only proposes: the gate decides whether anything is sent."""

import re

from keepwell.language.text import terms
from keepwell.models.demo.documents import covers, keywords, read_passages
from keepwell.models.demo.request import DemoTurn, Result, bare
from keepwell.models.json_calling.cues import ADDRESS

_VERB = re.compile(r"(?:e-?mail|mail|send|forward|share|message|write|(?:tell|let|ask)(?! me\b))\b", re.I)
_ADDRESS = ADDRESS.pattern
_RECIPIENTS = re.compile(rf"(?:\b(?:to|with) )?<?{_ADDRESS}>?(?:(?:,|,? and) {_ADDRESS})*", re.I)
_DICTATION = re.compile(
    rf"{_ADDRESS}>?(?:[^:\n]*?\b(?:saying|to say|and say|that says|telling \w+|and tell \w+|body)(?: that)?:?"
    r"|(?: know)? that(?= \w)(?! answer\b| reply\b| result\b)| know|:)\s+(?=\S)",
    re.I,
)
_WRAPPING = re.compile(r"^(?:(?:an?|the) (?:e-?mail|message|note|copy)\b ?)?(?:about|on|of|with)?\b ?", re.I)
_LAST_REPLY = re.compile(r"(?:that|this|it|(?:that|this|the|your)(?: last)? (?:answer|reply|result))", re.I)
_LONGEST_BODY = 1500


def dictates(request: str) -> bool:
    return bool(_VERB.match(bare(request)) and _DICTATION.search(request))


def send(turn: DemoTurn, request: str) -> str | None:
    text = bare(request)
    verb, recipients = _VERB.match(text), _RECIPIENTS.search(text)
    if verb and not recipients and re.match(r"(?:e-?mail|send|forward) ", text, re.I):
        return "Nothing was sent. Ask again with the email address to send it to."
    if not (verb and recipients):
        return None
    if "send_message" not in turn.tools:
        return "Nothing was sent: I have no tool for sending here."
    addresses = re.findall(_ADDRESS, recipients[0])
    what = _WRAPPING.sub(
        "", " ".join(f"{text[verb.end() : recipients.start()]} {text[recipients.end() :]}".split())
    )
    subject, body = _content(turn, request, what)
    if not body:
        missing = f'I found nothing for "{what}"' if what else "I do not know what to write"
        return f"Nothing was sent: {missing}. Give me the words, as in: Email {addresses[0]} saying hello."
    results = turn.use_each(
        "send_message", [{"to": to, "subject": subject, "body": body} for to in addresses]
    )
    return "\n\n".join(map(_outcome, results))


def _content(turn: DemoTurn, request: str, what: str) -> tuple[str, str]:
    """A subject and a body: the user's own words, the last reply, or what the documents say."""
    if dictated := _DICTATION.search(request):
        body = request[dictated.end() :].strip().strip('"“”')
        named = re.search(
            r"\bsubject:? [\"'“]?(.+?)[\"'”]?,?(?: and| with)?(?: the)? (?:body|saying)", dictated[0]
        )
        return named[1] if named else _subject(body), body
    if _LAST_REPLY.fullmatch(what):
        if turn.last_reply.startswith("I don't know"):
            return "", ""
        cited = re.search(r"^Source: (.+?)(?: > | \()", turn.last_reply, re.MULTILINE)
        body = re.sub(r"^> ?| \[\d+\]$", "", turn.last_reply, flags=re.MULTILINE)
        return cited[1] if cited else _subject(body), body
    if not what or re.match(r"[\"'“]|(?:hello|hi|thanks)\b", what, re.I):
        return _subject(what.strip("\"'“”")), what.strip("\"'“”")
    return _from_documents(turn, what)


def _from_documents(turn: DemoTurn, what: str) -> tuple[str, str]:
    wanted = keywords(what)
    passages = read_passages(turn.use("search_docs", query=what).text)
    passages = [passage for passage in passages if covers(wanted, f"{passage.heading} {passage.text}")]
    if not passages:
        return "", ""
    # The document whose title is nearest to what was asked for; of equals, the search's first.
    best = max(
        passages, key=lambda each: len(set(wanted) & set(terms(each.title))) / (len(terms(each.title)) + 1)
    )
    texts: list[str] = []
    for passage in passages:
        if passage.title == best.title and (
            not texts or len("".join([*texts, passage.text])) < _LONGEST_BODY
        ):
            texts.append(passage.text.strip())
    return best.title, "\n\n".join([f'From "{best.title}":', *texts])


def _subject(body: str) -> str:
    return " ".join(body.split()[:8]).rstrip(".,:")[:80]


def _outcome(result: Result) -> str:
    # An edit may have changed the address, so the wording never repeats the one that was proposed.
    if "Dry run:" in result.text:
        return "That was a dry run: you approved the email, but nothing was sent."
    if result.text.startswith("Rejected:"):
        return "You rejected the email, so nothing was sent."
    if "Unknown:" in result.text:
        return "I cannot tell whether the email was sent. Check before you send it again."
    return f"Nothing was sent: {result.problem}" if result.failed else result.text
