"""The demo model's rule for email. It only proposes: the gate decides whether anything is sent."""

import re

from keepwell.context import status_of
from keepwell.language.text import ADDRESS
from keepwell.models.demo import documents
from keepwell.models.demo.request import Request, bare

_DICTATION = re.compile(rf"{ADDRESS.pattern},?(?: saying(?: that)?:?| that(?= \w)|:)\s+(.+)", re.DOTALL)
# An edit may have changed the address, so no outcome repeats the one that was proposed.
_OUTCOMES = {
    "dry_run": "That was a dry run: you approved the email, but nothing was sent.",
    "submitted": "The email waits for an approver, so nothing has been sent yet.",
    "rejected": "You rejected the email, so nothing was sent.",
    "unknown": "I cannot tell whether the email was sent. Check before you send it again.",
}


def send(request: Request) -> str | None:
    if not (asked := re.match(r"(?:e-?mail|send) (.+)", bare(request.text), re.I)):
        return None
    if not (address := ADDRESS.search(asked[1])):
        return "Nothing was sent. Ask again with the email address to send it to."
    subject, body = _content(request, ADDRESS.sub("", asked[1]).strip().removesuffix(" to"))
    if not body:
        return f"Nothing was sent. Give me the words, as in: Email {address[0]} saying hello."
    subject = subject or " ".join(body.split()[:8]).rstrip(".,:")[:80]
    result = request.use("send_message", to=address[0], subject=subject, body=body)
    otherwise = f"Nothing was sent. {result.text}" if result.status == "error" else result.text
    return _OUTCOMES.get(status_of(result) or "", otherwise)


def _content(request: Request, what: str) -> tuple[str, str]:
    """A subject, if there is one, and a body: the user's own words, the last reply, or a document."""
    if dictated := _DICTATION.search(request.text):
        return "", dictated[1].strip('"“”')
    if what in ("that", "this", "it"):
        return "", re.sub(r"^> | \[\d+\]$", "", request.last_reply, flags=re.MULTILINE)
    passages = documents.search(request, what) if what else []
    title = max((each.title for each in passages), key=lambda it: documents.coverage(what, it), default="")
    body = "\n\n".join(each.text.strip() for each in passages if each.title == title)
    return title, body if documents.coverage(what, f"{title} {body}") > 0.5 else ""
