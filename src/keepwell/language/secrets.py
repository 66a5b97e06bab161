"""Finds passwords, keys, card numbers, bank accounts and national ids, by rules alone.

Every gap in a pattern is bounded, so the time taken grows in line with the text.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

PASSWORD = "a password or PIN"
KEY = "an API key or token"
CARD = "a card number"
BANK = "a bank account"
NATIONAL_ID = "a national id"


class Secret(NamedTuple):
    kind: str
    start: int
    end: int


class _Rule(NamedTuple):
    kind: str
    # The pattern is tried only on text that holds one of these in lower case, and has enough `digits`.
    hints: str
    # The group `secret`, or else the whole match, is what must not be kept.
    pattern: str
    confirm: Callable[[re.Match[str]], bool] = bool
    digits: int = 0


# Hints that are not text: any text at all, and one with 32 characters between spaces.
_ANY, _LONG_WORD = "", "\0"
_PASSWORD_HINT = (
    "pass|pw|contrase|senha|wachtwoord|kennwort|senord|hasło|haslo|пароль|密码|密碼|パスワード|비밀번호"
    "|phrase|secur|secret|maiden"
)
_PASSWORD_LABEL = (
    r"(?:(?<![a-z])(?:pass[ -]?(?:word|code|phrase)|passwd|pwd?|pass(?= ?[:=] ?\S*\d)|mot de passe"
    r"|contrase[nñ]a|senha|wachtwoord|l[öo]senord|has[łl]o|пароль|(?:seed|recovery|secret) phrase"
    r"|(?:security|secret) answer|answer to \w{1,5} security question|mother'?s maiden name)(?![a-z])"
    r"|(?:passwort|kennwort|(?-i:Password))(?![a-z])|密码|密碼|パスワード|비밀번호)"
)
_OF_WHAT = r"(?:\s(?:for|to|on|of|at|in|du|de|del|für|от)\s[^\s:=]{1,40}(?:\s[^\s:=]{1,30}){0,3}?)?"
_IS = (
    r"(?:[\"'*]{0,2}\s{0,3}(?:[:=→是为は는]|->|\s-\s)"
    r"|'s\s|,?\s(?:which\s)?(?:is|was|will be|est|es|ist|lautet|è|é|är|это"
    r"|(?:(?:has|was|is)\s)?(?:been\s)?(?:changed|set|reset)\sto)(?![\w-]):?)"
    r"\s{0,3}(?:(?:now|still|just|always|currently|simply|usually)\s)?"
)
# What people say about a password without giving it away.
_REMARK = re.compile(
    r"(?:not|never|no|in|on|at|with|for|about|to|too|very|so|being|going|due|up|out|a|an|the (?:same|one"
    r"|default|usual|old|new|only|first|last|problem|issue|weakest|key|\w+ (?:of|that|I|we|you))|my|his|her"
    r"|their|your|what|something|be|match|expire|get|long|short|weak|strong|wrong|old|new|safe|secure|secret"
    r"|private|hard|easy|"
    r"kept|written|known|unknown|forgotten|lost|stolen|reset|set|sent|invalid|incorrect|unique|different|"
    r"missing|optional|necessary|none|null|true|false|yes|\w{2,}[^\We]ed|used"
    r"|(?:expir|work|fail|chang|show|gett|giv|caus|driv|annoy|confus|sav|sync|leak|com|pend|look|tak|keep)ing"
    r"|(?:real|actual|probab|definite|usual|on|ful|fair|complete|total|apparent|automatical|secure|safe"
    r"|extreme|reasonab|regular|frequent|random|like|hard|bad|clear|obvious|constant|normal"
    r"|relative)ly)[.,;!?]?(?:\s|$)|\d{1,3}\s(?:characters|chars|digits|days|months)|[*•.…]+(?:\s|$)|\["
    r"(?:redacted|forgotten)\]",
    re.IGNORECASE,
)
_OTHER_NUMBER = re.compile(
    r"\b(?:order|tracking|parcel|shipment|invoice|ticket|booking|imei|isbn|serial|barcode|ean|phone|tel|"
    r"mobile|fax|part|sku|loyalty|flyer|membership|library|customer|reference|case|postal|address)\b"
    r"(?:(?!\b(?:card|visa|amex|pay|paid|use|using|charge|bill)\b)[^\d.,;]){0,30}$"
    r"|\b(?:library|loyalty|membership) card[^\d.,;]{0,15}$",
    re.IGNORECASE,
)
# A few words, but no other number and no new sentence, between a label and its number.
_GAP = r"(?:[^\d.;!?\n]|(?<=\bno)\.|(?<=\bnr)\.){0,35}?"
_ISSUER = re.compile(r"4|5[0-8]|2[2-7]|3[04-8]|6")


def _looks_made_up(word: str) -> bool:
    """Letters with digits or symbols, or a long number: no ordinary word."""
    word = word.rstrip(".,;!?)")
    mixed = re.search(r"[^\W\d]", word) and re.search(r"[\d!@#$%^&*]", word)
    return len(word) >= 5 and bool(mixed or word.isdigit()) and word.lower() != "1password"


def _is_a_value(found: re.Match[str]) -> bool:
    rest = found.string[found.start("secret") : found.start("secret") + 60]
    # After a colon, one word is a value whatever it is.
    assigned = re.search(r"[:=]\s?$", found[0][: -len(found["secret"])]) and re.fullmatch(r"\w{6,}", rest)
    return bool(assigned) or not _REMARK.match(rest) or any(_looks_made_up(word) for word in rest.split()[:3])


def _is_made_up(found: re.Match[str]) -> bool:
    return _looks_made_up(found["secret"]) or found["secret"][0] in "\"'“‘`"


def _is_no_other_number(found: re.Match[str]) -> bool:
    start = found.start(found.lastgroup or 0)
    return not _OTHER_NUMBER.search(found.string, max(0, start - 45), start)


def _is_card(found: re.Match[str]) -> bool:
    groups = re.findall(r"\d+", found[0])
    # An expiry date or a security code often follows in the same run of digits.
    numbers = ("".join(groups[:count]) for count in range(1, len(groups) + 1))
    return any(map(_is_card_number, numbers)) and _is_no_other_number(found)


def _is_card_number(number: str) -> bool:
    if not (14 <= len(number) <= 19 and _ISSUER.match(number)):
        return False
    digits = [int(digit) for digit in reversed(number)]
    return (sum(digits[::2]) + sum(sum(divmod(digit * 2, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(found: re.Match[str]) -> bool:
    groups = re.split("[ -]", found[0])
    codes = ("".join(groups[:count]) for count in range(1, len(groups) + 1))
    return any(
        15 <= len(code) <= 34 and int("".join(str(int(each, 36)) for each in code[4:] + code[:4])) % 97 == 1
        for code in codes
    )


def _is_random(found: re.Match[str]) -> bool:
    """Keys switch between cases and digits far more often than names in camel case do."""
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]|\d+", found[0])
    every_kind = all(re.search(kind, found[0]) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return every_kind and len(runs) * 5 >= len(found[0]) * 2


_RULES = (
    _Rule(KEY, "private key", r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)"),
    _Rule(
        KEY,
        "_|sk-|xai-|pplx-|tvly-|pypi-|glpat-|xox|xapp-|akia|asia|aiza|eyj|sg.|ya29",
        r"(?<![\w-])(?:(?:sk|gsk|xai|pplx|tvly|hf|npm|pypi|glpat|gh[pousr]|github_pat|xox[a-z]|xapp|whsec|"
        r"shpat|lsv2|dop_v1|[rs]k_(?:live|test))[_-](?=[\w-]{0,60}[\dA-Z])[\w-]{12,}|A[KS]IA[A-Z\d]{16}|"
        r"AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|SG\.[\w-]{16,}\.[\w-]{16,}|ya29\.[\w-]{20,})",
    ),
    _Rule(
        KEY,
        "key|token|secret|bearer|authorization|credential",
        r"(?i)(?:(?:(?:api|access|secret|private|licen[cs]e|ssh|auth|recovery)[ _-]?key|token|secret"
        r"|credentials?)"
        rf"{_OF_WHAT}(?:{_IS}|\s)|(?:[?&_]key=|\bbearer\s|authorization:\s?basic\s))"
        r"[\"'`]?(?P<secret>(?=[\w+/=.~-]{0,60}\d)[a-z\d][\w+/=.~-]{7,})",
        lambda found: not re.fullmatch(r"[\d.-]{8,11}", found["secret"]),  # A date, or a limit.
    ),
    _Rule(
        KEY,
        "key",
        r"(?i)(?:api|access|secret)[ _-]?key[\"']?\s?(?:[:=]|is\s)\s?[\"']?(?P<secret>[\w+/=-]{12,})",
        _is_a_value,
    ),
    _Rule(
        KEY, _LONG_WORD, r"(?<![\w+/=.?&#%-])[A-Za-z\d][\w+/-]{31,}=*(?![\w+/-]|\.\w)", _is_random, digits=1
    ),
    _Rule(PASSWORD, "://", r"://[^\s:/@]{0,100}:(?P<secret>[^\s/]{1,200})@"),
    _Rule(PASSWORD, _PASSWORD_HINT, rf"(?i){_PASSWORD_LABEL}{_OF_WHAT}{_IS}(?P<secret>\S+)", _is_a_value),
    _Rule(
        PASSWORD,
        _PASSWORD_HINT,
        rf"(?i){_PASSWORD_LABEL}s?,?\s(?:(?:to|as|of|are)\s)?(?P<secret>\S{{1,200}})",
        _is_made_up,
    ),
    _Rule(
        PASSWORD,
        "password",
        r"(?i)\b(?:changed|set|reset|updated)\s(?:\w{1,20}\s){1,3}password\sto\s(?P<secret>\S+)",
        _is_a_value,
    ),
    _Rule(
        PASSWORD,
        "pass",
        r"(?i)(?<!\S)(?P<secret>\S{1,100})\s(?:is|as|for)\s(?:my|the|his|her|their|our|a|your)\s"
        r"(?:\S{1,20}\s){0,2}pass(?:word|code|phrase)(?!\s(?:manager|reset|policy))",
        _is_made_up,
    ),
    _Rule(
        PASSWORD,
        "login|log in|log-in|logon|logs |logged|log on|sign in|signs in|sign-in|signin|credential",
        r"(?i)\b(?:(?:log(?:s|ged)?|signs?)[ -]?(?:in|on)|credentials)\b[^\n/]{0,50}?\s?(?:\s/|/\s|\sand)\s?"
        r"(?P<secret>(?=\S{0,40}\d)(?!\S{0,60}@\S{1,60}\.)\S{7,100})",
        _is_made_up,
    ),
    _Rule(
        PASSWORD,
        "pin|puk|otp|code|combination",
        r"(?i)(?<![a-z])(?:(?-i:PIN)|(?<!to )pin(?=\s?(?:[:=\d]|(?:is|was|to|for|of|on|code|number)\b))"
        r"|puk|otp|passcode"
        r"|(?:door|gate|alarm|entry|access|unlock|safe|lock|keypad|garage|security|verification|backup"
        r"|recovery"
        r"|2fa|mfa|one-time|voicemail|lockbox) (?:code|combination)"
        r"|(?:code|combination) (?:to|for|of) (?:\w{1,15} ){1,2}(?:door|gate|alarm|safe|lock"
        r"|garage))(?![a-z])"
        rf"{_GAP}(?P<secret>\d(?:[ -]?\d){{3,11}})(?!\d)",
        lambda found: not re.search(r"\b(?:in|since|until|by)\s(?:19|20)\d\d|\d{4}-\d\d-\d\d", found[0]),
        digits=4,
    ),
    _Rule(PASSWORD, "pin", r"(?i)\b(?P<secret>\d{4,8})\s(?:is|as)\s(?:\w{1,15}\s){1,3}pin\b", digits=4),
    _Rule(CARD, "cvv|cvc|security", rf"(?i)\b(?:cv[vc]2?|security code)\b{_GAP}(?P<secret>\d{{3,4}})(?!\d)"),
    _Rule(CARD, _ANY, r"(?<![\w+])(?<!\d[.-])\d{4}(?:[ .-]{0,2}\d){10,20}(?!\d)", _is_card, digits=14),
    _Rule(
        CARD,
        "card|visa|amex",
        rf"(?i)\b(?:card|visa|amex|mastercard)\b{_GAP}(?P<secret>\d(?:[ -]?\d){{12,18}})",
        _is_no_other_number,
        digits=13,
    ),
    _Rule(BANK, _ANY, r"(?ai)\b[a-z]{2}\d\d(?:[ -]?[a-z\d]{1,4}){3,8}?(?![ -]?\d)\b", _is_iban, digits=10),
    _Rule(
        BANK,
        "bank|account|acct|a/c|iban|routing|sort|bsb|konto",
        r"(?i)\b(?:bank(?: (?:account|details))?|(?:checking|savings|current|deposit) account|acct|a/c|iban"
        r"|account (?:number|no|#|(?=is [\d -]{6,20} (?:at|with) [\w ]{0,20}bank)is)|routing|sort[ -]code"
        r"|bsb|kontonummer)(?![a-z])"
        rf"{_GAP}(?P<secret>(?!\d{{4}}-\d\d-\d\d\b)\d(?:[ -]?\d){{5,30}})",
        _is_no_other_number,
        digits=6,
    ),
    _Rule(
        NATIONAL_ID,
        _ANY,
        r"(?<![\w+-])(?<!\d )\d{3}([ -])\d\d\1\d{4}(?![\w-]| \d)",
        _is_no_other_number,
        digits=9,
    ),
    # British, Brazilian and Chinese numbers have shapes of their own.
    _Rule(
        NATIONAL_ID,
        _ANY,
        r"\b[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]\b|\b\d{3}\.\d{3}\.\d{3}-\d\d\b"
        r"|(?<!\d)[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX](?!\d)",
        _is_no_other_number,
        digits=6,
    ),
    _Rule(
        NATIONAL_ID,
        "ssn|social|national|ni n|nino|passport|licen|tax|card|nhs|sin |sin:|tin |tin:|pan |pan:|nie "
        "|nie:|nif|aadha"
        "|dni|cpf|bsn|pesel|curp|nric|personnummer|fiscale|steuer|身份证",
        r"(?i)(?:(?<![a-z])(?:ssn|social (?:security|insurance)|national (?:id|identity|insurance)"
        r"|ni (?:number|no)"
        r"|nino|passport|driv(?:er'?s?|ing) licen[cs]e|tax(?:payer)? (?:id|file|number)|id(?:entity)? card"
        r"|nhs"
        r"|social is|(?-i:SIN|TIN|PAN|NIE|NIF)|itin|aadhaa?r|dni|cpf|bsn|pesel|curp|nric|personnummer"
        rf"|codice fiscale|steuer-?id)(?![a-z])|身份证){_GAP}"
        r"(?P<secret>(?!\d{4}-\d\d-\d\d\b|\d\d[.-]\d\d[.-]\d{4}\b)\d(?:[ .-]?\d|[a-z]{1,2}\d){3,20}[a-z]?)",
        lambda found: (
            not re.fullmatch(r"\d{4}s?|\d{4}-\d{2,4}", found["secret"]) and _is_no_other_number(found)
        ),
        digits=4,
    ),
)
_SHORT_ANSWER = 80
_ASKS_FOR_A_SECRET = re.compile(
    r"(?i)\b(?:what(?:['’]s| is| was| are)?|which|enter|type|give|tell|send|provide|confirm|share|need|have"
    r"|and)\b[^.?!\n]{0,40}?"
    rf"(?:(?P<words>{_PASSWORD_LABEL})|\b(?:pin|puk|otp|cv[vc]|ssn|(?:social security|card|account"
    r"|passport) number|(?:door|gate|alarm|access|security|verification|one-time|digit) code)\b)"
)
_BARE_ANSWER = re.compile(r"(?i)(?:(?:sure|ok|yes),? )?(?:it['’]?s |it is )?(?P<value>\w+(?: \w+){0,3})[.!]?")
_NO_ANSWER = re.compile(r"(?i)(?:no|nope|not|never|yes|ok|okay|sure|thanks?|why|what|i|sorry|cancel|done)\b")
# An error that quotes an address is safer without these values, whatever they look like.
_IN_A_QUERY = re.compile(r"(?i)([?&][\w-]{0,20}(?:key|token|secret|password|signature|sig|auth)=)[^\s&\"']+")
_UUID = re.compile(r"(?i)\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b")
_HINTS = [frozenset(rule.hints.split("|")) for rule in _RULES]
_ALL_HINTS = tuple(frozenset().union(*_HINTS))
# One character for another, so that positions hold.
_LOOKALIKES = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # Full-width ASCII.
    **str.maketrans("\xa0\u2007\u2009\u202f\u3000\u2019\u2010\u2011\u2012\u2013\u2014\u2015", "     '------"),
}


@cache
def _compiled() -> list[tuple[_Rule, re.Pattern[str]]]:
    return [(rule, re.compile(rule.pattern)) for rule in _RULES]


def find_secrets(text: str) -> Iterator[Secret]:
    text = text.translate(_LOOKALIKES)
    hinted = set(filter(text.lower().__contains__, _ALL_HINTS))
    if len(max(text.split(), key=len, default="")) >= 32:
        hinted.add(_LONG_WORD)
    digits = sum(map(text.count, "0123456789"))
    # Part of a UUID can pass a checksum by chance, so it is a secret only if a label says so.
    unlabelled = _UUID.sub("_" * 36, text) if "-" in text else text
    for hints, (rule, pattern) in zip(_HINTS, _compiled(), strict=True):
        if digits >= rule.digits and not hinted.isdisjoint(hints):
            for found in filter(rule.confirm, pattern.finditer(unlabelled if rule.hints == _ANY else text)):
                yield Secret(rule.kind, *found.span("secret" if "secret" in pattern.groupindex else 0))


def secret_answer(question: str, answer: str) -> str | None:
    """The value in a short answer to a request for a secret, which alone looks like any number or word."""
    asked = _ASKS_FOR_A_SECRET.search(question[-400:]) if len(answer) <= _SHORT_ANSWER else None
    if asked is None:
        return None
    values = [word.strip(".,;!?\"'") for word in answer.translate(_LOOKALIKES).split()]
    if digits := re.search(r"\d(?:[ -]?\d){2,}", answer):
        return next((word for word in values if digits[0] in word), digits[0])
    made_up = next(filter(_looks_made_up, values), None)
    given = _BARE_ANSWER.fullmatch(answer.strip()) if asked["words"] else None
    return made_up or (given["value"] if given and not _NO_ANSWER.match(given["value"]) else None)


def redact(text: str) -> str:
    """The text with `[redacted]` in place of each secret."""
    text = _IN_A_QUERY.sub(r"\1[redacted]", text)
    pieces, done = [], 0
    for secret in sorted(find_secrets(text), key=lambda found: found.start):
        if secret.start >= done:
            pieces += [text[done : secret.start], "[redacted]"]
        done = max(done, secret.end)
    return "".join([*pieces, text[done:]])
