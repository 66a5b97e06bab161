"""How many tokens a text takes. Hosted models publish no tokenizer, so this is an estimate."""

import re

_NOT_PROSE = re.compile(r"[!-@\[-`{-~]")


def estimate_tokens(text: str) -> int:
    """Four letters of English make a token. Digits, signs and other scripts make more."""
    further_bytes = len(text.encode(errors="replace")) - len(text)
    return round(len(text) / 4 + 0.4 * further_bytes + 0.5 * _NOT_PROSE.subn("", text)[1])
