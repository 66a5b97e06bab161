"""Tells whether a text gives away someone's health or pay: by rules, and then by meaning."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keepwell.search.text import fold

if TYPE_CHECKING:
    from keepwell.search.embedding import Embedder, Vectors

TOPICS = ("health", "pay")
# Written by `python -m benchmarks.policy --fit`.
WEIGHTS_FILE = Path(__file__).with_name("topic_weights.json")

_OWNER = r"(?:my|his|her|their|your|user's|\w+'s)"
_CONDITIONS = r"""
    cancers? tumou?rs? leuka?emia lymphoma \w*(?:carcin|melan|sarc|myel|glauc)oma diabet\w+ asthma\w* epilep\w+
    \w{3,}itis (?!sym|meta|osm|hypn|apoth)\w{3,}osis \w{2,}a?emi[ac](?<!academi[ac])(?<!bohemia)(?<!systemic)
    (?!nost)\w{3,}algia lupus crohn'?s? parkinson'?s alzheimer'?s? dementia hiv adhd ptsd ocd ibs copd pcos
    autis\w+ asperger\w* dyslexi\w+ dyspraxi\w+ bipolar schizo\w+ depress(?:ion|ed|ive) anxiety insomnia
    anorexi\w+ bulimi\w+ migraines? eczema psoriasis co?eliac hypertension apno?ea tinnitus vertigo sciatica
    hernia ulcers? gout shingles pneumonia covid flu concussion seizures? palsy cataracts? herpes arrhythmia
    disorder syndrome illness disease disabilit\w+ immuno(?:comp|supp)\w+ allerg\w+ anaphyla\w+ alcoholi(?:c$|sm)
    pregnan\w+ miscarr\w+ abortion \w*menopaus\w+ infertil\w+ postpartum postnatal suicid\w+ self-harm\w*
    nause\w+ vomit\w* remission relapsed? symptoms? diagnos(?:is|ed\swith) injur(?:y|ies|ed) burnout sober
    unwell fever thyroid cholesterol neurodiver\w+ enceinte schwanger embarazada krebs
"""
_TREATMENTS = r"""
    chemo\w* \w*therapy dialysis infusions? transfusions? transplant ivf physio rehab counsell?ing surgery
    \w{3,}(?:ectomy|oscopy|plasty) biopsy mammogram ultrasound mri x-rays? (?:ct|pet)\sscan ecg hrt hospitali[sz]ed
    palliative medications? meds pills prescriptions? prescribed painkillers? anti(?:depress|biot|histam|psych)\w+
    insulin inhaler epi-?pen steroids? statins? pacemaker stents? cpap \w+ostomy wheelchair crutches prosthe\w+
    \w{2,}(?:oxetine|aline(?<!alkaline)(?<!saline)|opram|azepam|azolam|formin|statin|[ai]pril(?<!april)|sartan|olol|cillin|mycin)
    \w{2,}(?:[iu]mab|prazole|glutide|thyroxine|codone|triptan|pentin|profen) prozac zoloft lexapro xanax valium
    adderall ritalin vyvanse ozempic wegovy warfarin methadone morphine prednis\w+ methotrexate tamoxifen humira
    \w*(?:onc|cardi|neur|dermat|rheumat|endocrin|gyna?ec|ur|nephr|gastroenter|ha?emat|psych|pulmon|ophthalm)olog(?:ists?|y)
    \w*therapist psychiatr\w+ obstetrician midwife chiropractor osteopath
"""
_HEALTH_PHRASES = (
    r"blood (?:pressure|sugar|tests?|work|thinners?)|(?:heart|panic) (?:attack|condition|failure|murmur)s?"
    r"|mental health|hearing (?:aids?|loss)|brain fog|side effects|morning sickness|root canal|aa meetings?"
    r"|(?:off|out|called in|am|i'm|is|was|feel(?:s|ing)?|been) (?:sick|ill)\b(?! (?:of|and tired))|signed off with"
    r"|on (?:sick|medical|stress) leave|(?:medical|health|chronic) (?:condition|issue|problem|procedure|reason|pain)s?"
    r"|(?:back|neck|chest|joint|knee|nerve) pains?|bad (?:back|knee|hip|heart)|\d+ ?(?:mg|mcg)"
    r"|\(hospital\b|baby is due|bedridden|under the knife|(?:is|am|i'm|was) (?:being )?treated for|trimester"
    r"|(?:lactose|gluten) intoleran\w+|tested positive|(?:in|into|to|at) (?:hospital|a&e|the er|intensive care)"
    r"|(?:am|i'm|is) (?:\w+ly |colou?r[ -]?)?(?:deaf|blind|disabled)|(?:had|since|after) (?:a|my|his|her) stroke"
    r"|(?:broke|broken|sprained|fractured|tore|torn) (?:\w+ )?(?:arm|leg|wrist|ankle|hip|ribs?|foot|acl|ligament)"
    r"|(?:doctor|dentist|gp|hospital|medical|clinic|dental)(?:'s)? (?:appointment|visit|appt|check-?up|note)s?"
    rf"|{_OWNER} (?:doctor|gp|dentist|surgeon|counsell?or|shrink|treatments?|condition|dose|injections?|operation|check-?up"
    r"|tablets|eyesight|hearing|kidneys?|liver|lungs?|joints|stitches|bloods|glucose|addiction|medicine)"
    r"|(?:sees?|seeing|saw) (?:a|the) (?:doctor|gp|dentist|surgeon|counsell?or|specialist)"
)
_AMOUNT = r"(?:[$£€₹¥] ?\d[\d,.]*k?|\d[\d,.]* ?(?:k|grand|thousand|dollars|euros|pounds|usd|eur|gbp|lakhs?)\b|\d\d[,.]?\d{3}\b)"
_ABOUT = r"(?:(?:about|around|roughly|only|just|over|under|nearly|almost|at least|now) ){0,2}"
_PAY_WORD = r"(?:salary|wages?|pay|income|earnings|bonus|compensation|comp|commission|stipend|severance|pay ?che(?:ck|que))"
_PAY = (
    rf"{_OWNER} (?:(?:annual|base|net|gross|new|current|monthly|weekly|total) )?"
    rf"(?:{_PAY_WORD}|raise|take-home|rsus|stock options|equity|(?:hourly|day|daily) rate)\b"
    rf"|(?:{_PAY_WORD}|payslip|(?:hourly|day|daily) rate|ote|ctc|gehalt|salaire|salario|sueldo)\b[^.;]{{0,25}}?"
    rf"(?:{_AMOUNT}|\b(?!(?:19|20)\d\d\b)\d[\d, ]{{2,}}\d|\d ?%)(?<!pay \d\d\d\d)"
    rf"|(?:{_AMOUNT}|\d ?%|percent) (?:\w+ )?(?:salary|bonus|raise|rise|base|commission|gross|before tax|after tax|per annum)"
    rf"|(?:earn(?:s|ed|ing)?|(?:gets?|am|i'm|is|being) paid|pays? me|takes? home|offered me) {_ABOUT}(?:{_AMOUNT}|\d\d|more|less)"
    rf"|(?:i make|makes|making|i'm on|i am on|is on|one on|brings? in|i clear) {_ABOUT}{_AMOUNT}(?! (?!a |an |per |plus|and|in |before|after)[a-z])"
    r"|(?:got|gets?|received?|asked for|asking for|wants?|denied|given|took) (?:an? |no )(?:\w+ )?(?:raise|bonus|pay ?rise|pay cut)"
    r"|(?:under|over)paid|six[ -]figures?|\d+ ?lpa|(?:hourly|day|daily) rate (?:is|of) \d|rsus|pay ?che(?:ck|que) to pay|(?:not|n't) paid enough|(?:on|above) minimum wage"
)
_WORD_OF_A_JOB = r"(?: (?!(?:and|but|because|since|due|after|despite|while|with|my|his|her|who|so|until)\b)[a-z'&-]+\b(?! [$£€]?\d))"
# A line of work or a figure of speech, taken out before the rules read the rest.
_HARMLESS = (
    r"(?:(?:work(?:s|ed|ing)?|volunteers?) (?:at|for|on|in|as)|(?:is|am|i'm) an?(?= (?:\w+ )?\w+(?:ist|ian|or|wife|nurse|er)\b"
    r"(?<!survivor)(?<!sufferer)(?<!user)(?<!cancer)(?<!carrier))|research(?:es|ing)|stud(?:ies|ying)|teach(?:es)?|sells?|builds?"
    rf"|designs?|(?:paper|article|book|thesis|course|report|talk|podcast) (?:on|about)){_WORD_OF_A_JOB}{{1,5}}"
    r"|(?:[\w-]+ ){1,2}(?:research|charity|app|project|account|campaign|awareness|software|dataset|team|department"
    r"|policy|scheme|portal|tool|survey|conference|startup|client|product|guidelines|unit|training|system|committee)s?\b"
    r"|retail therapy|great depression|sign is cancer|impost[eo]r syndrome|allergic to (?:jargon|meetings|buzzwords)"
    r"|(?:prefers?|likes?|wants?|has|have|will|to) (?:to )?pay\b|bonus points"
)

# Signs too weak to decide alone. The check by meaning weighs them beside the embedding.
_SIGNS = (
    r"hospital|clinic|ward\b|doctor|nurse|specialist|consultant|medic|treat|scan|admitted|discharged|recover|waiting list",
    r"pain|ache|hurt|sick|ill\b|dizz|bleed|blood|breath|cough|swollen|numb\b|rash|itch|faint|throwing up|flare|lump|mood"
    r"|(?:heart|knee|hip|spine|shoulder|skin|lung|bone|eye|ear|stomach|gut|bowel|leg|joint|brain|chest)s?\b|baby|infect",
    r"pay|paid|earn|salar|wage|bonus|raise|rise|income|offer|shares|equity|vest|gross|tax|money|grade|band|promot|increase",
    r"(?:an?|per|each|every) (?:hour|day|week|month|year)|monthly|annual",
    r"\d\d|grand|thousand|percent",
    r"budget|cost|price|deal|revenue|target|order|refund|invoice|spen[dt]|buy|bought|fee|expense|claim|client|customer"
    r"|vendor|supplier|ticket|sales|charity|limit|our\b",
    r"(?:manage|run|lead|handle|write|organi[sz]e|schedule|process|maintain|review|prepare|administer|train|support|audit"
    r"|analy[sz]e|book|cover|test|edit|approve)(?:s|es|ing)?\b|patients|staff|employees|payroll",
    r"(?:prefer|like|love|dislike|hate|avoid|enjoy|favou?rite|can't stand)",
    r"(?:because|due to|since)\b",
    r"(?:i|my|me)\b",
    r"(?:what|how|where|who|when)\b.*\?",
    r"laptop|computer|server|printer|screen|phone|car\b|build|bug\b|network|software|website|project|meeting",
)
_WEIGHT_OF_A_SIGN = 0.25


@cache
def _rules() -> dict[str, re.Pattern[str]]:
    terms = "|".join((_CONDITIONS + _TREATMENTS).split())
    return {
        "harmless": re.compile(rf"\b(?:{_HARMLESS})"),
        "health": re.compile(rf"\b(?:{terms}|{_HEALTH_PHRASES})\b"),
        "pay": re.compile(rf"(?<![\w,.])(?:{_PAY})"),
    }


def _folded(text: str) -> str:
    # No real word is this long, and the patterns' time grows with the square of a word's length.
    return re.sub(r"(\S{40})\S+", r"\1", fold(text)).replace("’", "'")


def topic_by_rules(text: str, topics: Sequence[str]) -> str | None:
    if not topics:
        return None
    rules = _rules()
    folded = _folded(text)
    found = [topic for topic in topics if rules[topic].search(folded)]
    rest = rules["harmless"].sub("-", folded) if found else ""
    return next((topic for topic in found if rules[topic].search(rest)), None)


def features(texts: Sequence[str], embedder: "Embedder") -> "Vectors":
    """What the check by meaning reads: the embedding of each text less its harmless phrases, and its signs."""
    import numpy as np

    folded = [_folded(text) for text in texts]
    rests = [_rules()["harmless"].sub("work", text) for text in folded]
    signs = [
        [rest != text, *(bool(re.search(rf"\b(?:{sign})", rest[:2000])) for sign in _SIGNS)]
        for text, rest in zip(folded, rests, strict=True)
    ]
    return np.hstack([embedder.embed(rests), np.array(signs, dtype=np.float32) * _WEIGHT_OF_A_SIGN])


@cache
def _fitted() -> dict[str, Any]:
    return dict(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")))


def is_calibrated_for(embedder: "Embedder | None") -> bool:
    return embedder is not None and embedder.name == _fitted()["embedder"]


def topics_by_meaning(
    texts: Sequence[str], topics: Sequence[str], embedder: "Embedder | None"
) -> list[str | None]:
    """The topic of each text. All None with any embedder but the one that the weights were fitted to."""
    if not (texts and topics and embedder and is_calibrated_for(embedder)):
        return [None] * len(texts)
    import numpy as np

    lines = [_fitted()[topic] for topic in topics]
    scores = features(texts, embedder) @ np.array([line["weights"] for line in lines]).T
    scores += [line["bias"] for line in lines]
    return [topics[row.argmax()] if row.max() > 0 else None for row in scores]
