"""How a language's words are cut, stemmed and counted, to tell a fact's rare words from common ones."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from Stemmer import Stemmer

from keepwell.language.text import BASE_FORMS, fold, is_unspaced, stem, words
from keepwell.language.word_classes import SYNONYMS

_STEMMERS = {
    **{"ar": "arabic", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "el": "greek"},
    **{"es": "spanish", "fi": "finnish", "fr": "french", "hi": "hindi", "hu": "hungarian", "it": "italian"},
    **{"id": "indonesian", "lt": "lithuanian", "nb": "norwegian", "nl": "dutch", "pl": "polish"},
    **{"pt": "portuguese", "ro": "romanian", "ru": "russian", "sh": "serbian", "sv": "swedish"},
    **{"ta": "tamil", "tr": "turkish", "uk": "russian"},
}
_SYNONYM_STEMS = {stem(word): stem(usual) for word, usual in SYNONYMS.items()}
_ONLY_ENGLISH = re.compile(
    r"\b(?:the|my|with|and|of|has|have|user|likes|loves|owns|prefers|lives|works|uses|plays)\b|^(?:i|is) "
)
_THOUSANDS = re.compile(r"\b\d{2,3}(?:\.\d)?k\b", re.IGNORECASE)
# Neither says anything by its own words: an age is its number, and a greeting is no time of day.
_FILLERS = re.compile(r"(?<=\d)[ -]years?[ -]old\b|\bgood (?:morning|afternoon|evening)\b", re.IGNORECASE)
_LETTERS_OR_DIGITS = re.compile(r"\d+|\D+")
_LONGEST_UNSPACED_WORD = 8
# wordfreq lists words in bands, the nth holding those that occur 10 ** (-n / 100) of the time.
_BANDS_TO_TELL_A_LANGUAGE = 450


def normalize_wording(text: str) -> str:
    """One spelling for what people write in several ways, so that a fact is recognised in each."""
    in_full = _THOUSANDS.sub(lambda found: str(round(float(found[0][:-1]) * 1000)), text)
    return _FILLERS.sub("", in_full) or text


def _bands(code: str) -> list[list[str]]:
    import wordfreq

    return wordfreq.read_cBpack(wordfreq.available_languages("small")[code])


class Language:
    def __init__(self, code: str) -> None:
        self.code = code
        self._per_million: dict[str, float] = {}
        for band, members in enumerate(_bands(code)):
            for word in map(fold, members):
                self._per_million[word] = self._per_million.get(word, 0) + 10 ** (6 - band / 100)

    def words(self, text: str) -> list[str]:
        """Folded words, with numbers apart from their units and unspaced scripts cut by the word list."""
        found = []
        for word in words(text):
            if self.code in ("zh", "ja", "ko") and is_unspaced(word):
                found += self._cut(word)
            else:
                found += [word] if word.isalpha() else _LETTERS_OR_DIGITS.findall(word)
        return found

    def _cut(self, run: str) -> list[str]:
        pieces: list[str] = []
        start, after_unknown = 0, False
        while start < len(run):
            longest_first = (run[start : start + size] for size in range(_LONGEST_UNSPACED_WORD, 0, -1))
            piece = next((each for each in longest_first if each in self._per_million), run[start])
            # Uncommon single characters in a row are a name, or a word that the list lacks.
            unknown = len(piece) == 1 and self._per_million.get(piece, 0) < 300
            if unknown and after_unknown:
                pieces[-1] += piece
            else:
                pieces.append(piece)
            start, after_unknown = start + len(piece), unknown
        return pieces

    def root(self, word: str) -> str:
        """What all forms of a word have in common."""
        return root_of(self.code, word)

    def beginnings(self, word: str) -> set[str]:
        """Every form of the word holds one of these."""
        root = self.root(word)
        roots = {root, *(_english_stems().get(root, ()) if self.code == "en" else ())}
        return {root[:-1] if len(root) > 2 and root[-1] in "eil" else root for root in roots}

    def is_listed(self, word: str) -> bool:
        return word in self._per_million

    def per_million(self, word: str) -> float:
        """How often the word occurs in ordinary text, singular and plural together. 0 for a very rare one."""
        if word.isdigit():
            return 500 if len(word.rstrip("0")) < 3 or re.fullmatch(r"(19|20)\d\d", word) else 0
        root = self.root(word)
        forms = {word, word + "s", word.removesuffix("s"), root, root + "e", root.removesuffix("i") + "y"}
        return sum(self._per_million.get(form, 0) for form in forms if self.root(form) == root)


@lru_cache(maxsize=50_000)
def root_of(code: str, word: str) -> str:
    if code == "en":
        root = stem(BASE_FORMS.get(word, word))
        return _SYNONYM_STEMS.get(root, root)
    if code not in _STEMMERS or len(word) < 4:
        return word
    root = str(Stemmer(_STEMMERS[code], 0).stemWord(word))
    return root if len(root) >= 3 and word.startswith(root) else word


@cache
def _english_stems() -> dict[str, set[str]]:
    """The stems of each root's irregular forms and synonyms."""
    stems: dict[str, set[str]] = {}
    for word in (*BASE_FORMS, *SYNONYMS):
        stems.setdefault(root_of("en", word), set()).add(stem(word))
    return stems


@lru_cache(maxsize=8)
def _language(code: str) -> Language:
    return Language(code)


@cache
def _frequent_words() -> dict[str, dict[str, int]]:
    import wordfreq

    return {
        code: {
            word: band
            for band, members in enumerate(_bands(code)[:_BANDS_TO_TELL_A_LANGUAGE])
            for word in members
        }
        for code in wordfreq.available_languages("small")
    }


def language_of(text: str) -> Language:
    """English, unless the words are clearly likelier in another language."""
    for script, code in (("[\u3041-\u30ff]", "ja"), ("[\uac00-\ud7af]", "ko"), ("[\u3400-\u9fff]", "zh")):
        if re.search(script, text):
            return _language(code)
    lowered = text.casefold()
    found = re.findall(r"[^\s\d!-@\[-`{-~’]+", lowered)
    english = _language("en")
    if _ONLY_ENGLISH.search(lowered) or (text.isascii() and (len(found) < 2 or _all_english(english, found))):
        return english
    scores = {
        code: sum(600 - bands[word] for word in found if word in bands)
        for code, bands in _frequent_words().items()
    }
    best = max(scores, key=scores.__getitem__)
    return _language(best) if scores[best] > scores["en"] + 100 else english


def _all_english(english: Language, found: Iterable[str]) -> bool:
    """Short foreign words turn up in English text too, but rarely."""
    return all(english.per_million(word) >= (100 if len(word) < 4 else 2) for word in found)
