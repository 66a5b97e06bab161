"""The numbers of list items, which documents store as a style and not as text."""

_ROMAN = (
    ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"),
    ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"],
)


def numeral(number: int, style: str) -> str:
    """`style` is how the first item looks: a, A, i, I or 01. Any other gives digits."""
    if style.lower() not in ("a", "i") or not 0 < number < 100:
        return str(number).zfill(2 if style == "01" else 1)
    letters = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    text = letters if style.lower() == "a" else _ROMAN[0][number // 10] + _ROMAN[1][number % 10]
    return text.upper() if style.isupper() else text
