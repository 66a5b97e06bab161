"""Words, stems and sentences, as keyword search and forgetting read them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from Stemmer import Stemmer

_FUNCTION_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could
    d did do does doing down during each few for from had has have having he her here hers herself him
    himself his how i if in into is it its itself just ll m me might more most must my myself no nor not of
    off on once only or other our ours ourselves out over own re s same shall she should so some such t than
    that the their theirs them themselves then there these they this those through to too under until up us
    ve very was we were what when where which while who whom whose why will with would you your yours
    yourself yourselves aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren wouldn
"""
# English only. Negations are among them, so check for those in `words` if they matter.
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
# Forms that no stemmer joins: a question says "buy" where its answer says "bought".
# Those that are mostly another word, such as "left", "rose" and "bit", are not here.
_IRREGULAR = """
    become:became begin:began,begun blow:blew,blown break:broke,broken bring:brought build:built burn:burnt
    buy:bought catch:caught child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn
    dream:dreamt drink:drank drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt
    fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten freeze:froze,frozen
    get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden
    hold:held keep:kept knife:knives know:knew,known lead:led learn:learnt lend:lent lose:lost make:made
    man:men mean:meant meet:met mouse:mice pay:paid ride:rode,ridden run:ran say:said see:saw,seen
    seek:sought sell:sold send:sent shoot:shot sing:sang,sung sit:sat sleep:slept speak:spoke,spoken
    spend:spent stand:stood steal:stole,stolen swim:swam,swum take:took,taken teach:taught tell:told
    think:thought throw:threw,thrown tooth:teeth understand:understood wake:woke,woken wear:wore,worn
    wife:wives win:won woman:women write:wrote,written
"""
BASE_FORMS = {
    form: base for base, forms in re.findall(r"(\w+):(\S+)", _IRREGULAR) for form in forms.split(",")
}

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces; Hangul joins particles to its words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
# `\w` leaves out the vowel signs of Indic scripts.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_CAPITALS = re.compile("[A-Z][A-Z]+")
_WONT = re.compile(r"\b[Ww]on['’]t\b")
_TYPOGRAPHY = re.compile("[‘’“”–—…•·\u00a0]")
_ASCII_SPACED = bytes(ord(it if it.isascii() and it.isalnum() else " ") for it in map(chr, range(256)))
# In `numbered_terms`: the end of a text, and a stop word.
END, SKIPPED = -2, -1
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
# Accents, Hebrew and Arabic vowel points, and invisible characters that sit inside words.
_DIACRITICS = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u0640\u00ad\u200c\u200d\u2060\ufeff]")
# Letters that Unicode does not take apart into a base and an accent.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})

_CLOSERS = "\"'”’)\\]*_」』"
_SENTENCE_END = re.compile(
    rf"(?<![.!?…])[.!?…]+[{_CLOSERS}]*(?=\s)|[。！？।؟]+[{_CLOSERS}]*|\n"
    # A forgotten sentence has lost its full stop too.
    r"|\[forgotten\](?= [A-Z])"
)
_ABBREVIATION = re.compile(r"\b(?:mrs?|ms|dr|prof|st|vs|approx|[a-z]\.[a-z])\.$", re.IGNORECASE)
ADDRESS = re.compile(r"(?<![\w.+'-])[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")


def fold(text: str) -> str:
    """Lower case, without accents or width variants: "PRÉFÈRE" gives "prefere"."""
    if text.isascii():
        return text.lower()
    bare = _DIACRITICS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def words(text: str) -> list[str]:
    """Folded words in order. A run of a script without spaces counts as one word."""
    folded = fold(text)
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def is_unspaced(word: str) -> bool:
    return _UNSPACED_START.match(word) is not None


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """The English stem of a folded word. Words of other languages mostly pass unchanged."""
    # A stemmer must not be shared between threads, and costs microseconds to make.
    return str(Stemmer("english", 0).stemWord(word))


def terms(text: str) -> list[str]:
    """What keyword search compares: stems less stop words, or, without spaces, characters and their pairs."""
    # Otherwise "won't" would be read as a form of "win".
    text = _WONT.sub("", text) if "on't" in text or "on’t" in text else text
    skipped = STOP_WORDS
    # "thé" and "IT" only look like stop words once they are folded.
    if not text.isascii():
        skipped = skipped.intersection(_WORD.findall(unicodedata.normalize("NFKC", text).lower()))
    if not text.isupper() and (capitals := _CAPITALS.findall(text)):
        skipped = skipped.difference(map(str.lower, capitals))
    found = []
    for word in words(text):
        if word.isascii() or not is_unspaced(word):
            if word not in skipped:
                found.append(stem(BASE_FORMS.get(word, word)))
        else:
            found += [*word, *map("".join, pairwise(word))]
    return found


def numbered_terms(texts: Iterable[str]) -> tuple[list[str], list[int]]:
    """`terms` of many texts, but quicker: the distinct terms, and each word's place among them."""
    places: dict[str, int] = {}

    class Numbers(dict[bytes, int]):
        def __missing__(self, word: bytes) -> int:
            name, capitals = word.decode().lower(), _CAPITALS.findall(word.decode())
            if name == "won" or (capitals and not STOP_WORDS.isdisjoint(map(str.lower, capitals))):
                raise ValueError("What this word means depends on its text.")
            term = None if name in STOP_WORDS else stem(BASE_FORMS.get(name, name))
            return self.setdefault(word, SKIPPED if term is None else places.setdefault(term, len(places)))

    found: list[int] = []
    number_of = Numbers().__getitem__
    for text in texts:
        plain = text if text.isascii() else _TYPOGRAPHY.sub(" ", text)
        try:
            found += [*map(number_of, plain.encode("ascii").translate(_ASCII_SPACED).split()), END]
        except ValueError:
            found += [*(places.setdefault(term, len(places)) for term in terms(text)), END]
    return list(places), found


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends, less the space around it. A line break ends one too."""
    ends = [
        found.end()
        for found in _SENTENCE_END.finditer(text)
        if not _ABBREVIATION.search(text, max(0, found.end() - 8), found.end()) or found[0] == "\n"
    ]
    spans = []
    for start, end in pairwise([0, *ends, len(text)]):
        piece = text[start:end]
        if sentence := piece.strip():
            first = end - len(piece.lstrip())
            spans.append((first, first + len(sentence)))
    return spans


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def asks(text: str) -> bool:
    return any(sign in text for sign in "?？؟")
