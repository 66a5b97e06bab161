"""How many tokens a text takes. Hosted models publish no tokenizer, so this is an estimate."""

import string

_NOT_PROSE = (string.digits + string.punctuation).encode()


def estimate_tokens(text: str) -> int:
    """Four letters of English make a token. Digits, signs and other scripts make more."""
    data = text.encode(errors="replace")
    signs = len(data) - len(data.translate(None, _NOT_PROSE))
    return round(len(text) / 4 + 0.4 * (len(data) - len(text)) + 0.5 * signs)
