"""Tells which facts are safety constraints: those that must reach the model in every conversation."""

import re
from functools import cache

from keepwell.language.text import fold, sentences

_ALLERGEN = (
    r"(?:(?:pea|tree |wal|hazel)?nuts?|almonds?|cashews?|gluten|wheat|dairy|lactose|milk|eggs?|soya?|sesame"
    r"|shellfish|seafood|fish|shrimps?|prawns?|sul(?:ph|f)ites?|msg|latex|penicillin|aspirin|ibuprofen"
    r"|codeine)"
)
_FOOD = rf"(?:{_ALLERGEN}|meat|pork|beef|alcohol|gelatine?|sugar|caffeine|animal(?:[ -]derived)? products)"
_DIET = r"(?:vegan|vegetarian|pesc[ae]tarian|kosher|halal|jain|plant[ -]based|keto(?:genic)?|low[ -]fodmap)"
_CANNOT = r"(?:can ?not|can'?t|must(?: not|n'?t| never)|unable to|not (?:able|allowed) to|can never)"
_NEVER = r"(?:do(?:es)? ?n[o']?t|never|won'?t|will not)"
_NEEDS = r"(?:needs?|requires?|must have|rel(?:y|ies) on|depends? on|only)"

_ALLERGY = (
    r"(?<!hypo)(?<!hypo-)al+erg(?!ist|olog)|anaphyla|epi-?\s?pen|auto-?injector|\bc(?:o?e|oe)liac|zoliakie"
    r"|intoleran|unvertraglich|\bfavism|\bg6pd|аллерги|过敏|過敏|アレルギー|알레르기|uczulon"
    rf"|\b(?:sensitiv\w+|reacts?|reactions?)(?: badly)? to (?:\w+ )?{_ALLERGEN}\b|\b{_ALLERGEN} sensitiv"
    r"|\b(?:bad|severe|serious|adverse|dangerous) reactions? (?:to|from)"
    r"|\b(?:me|him|her|gets?|causes?|in) hives\b"
    r"|\bbreaks? out in|\b(?:throat|lips|face|tongue) (?:\w+ )?(?:swell|close)"
    r"|\b(?:gives?|makes?) (?:me|him|her|them) (?:\w+ )?(?:rash|ill\b|sick(?! of)|swell|wheez|vomit|migraine)"
    r"|\b(?:could|can|would) kill (?:me|him|her)|\blife[ -]threatening"
)
_STRICT_DIET = (
    r"(?:^|\b(?:am|i'm|is|are|we're|s?he's|went|keeps?|eats?|be(?:ing|en)|as|diet:) )"
    rf"(?:(?:an?|strict(?:ly)?|ethical|lifelong|fully|now|also|only) )*(?:{_DIET}|{_FOOD}[ -]free)"
    r"(?=$|[.,;:!)]| (?:and|but|so|since|for|because|who|only|i|food|meals?|meat)\b)"
    rf"|\b(?:{_DIET}|{_FOOD}[ -]free|low[ -](?:sodium|salt)|renal|diabetic),? (?:[\w-]+ ){{0,3}}diet\b"
    r"|\bstrict(?:ly)? (?:[\w-]+ ){0,4}diet\b|\bdietary (?:restriction|requirement|law)"
    rf"|\b{_NEEDS} (?:\w+ )?(?:{_DIET}|{_FOOD}[ -]free) (?:food|meal|option|dish|menu)"
    rf"|\b{_CANNOT} (?:eat|drink|digest|consume|ingest)\b"
    rf"|\b{_CANNOT} (?:have|take|tolerate|touch) (?:any )?{_FOOD}\b"
    rf"|\b{_NEVER} (?:eat|drink|consume)s? (?:any(?:thing with)? |red )?{_FOOD}\b"
    rf"|(?:^|\b(?:eats?|strictly|absolutely) )no {_FOOD}\b"
    rf"|\b(?:must|has to|have to|needs? to|strictly) avoids? (?:\w+ ){{0,3}}{_FOOD}\b"
    rf"|\bavoids? (?:all |any )?{_FOOD} (?:\w+ )?(?:entirely|completely|for (?:medical|religious|health))"
    r"|\b(?:is|am|i'm|type [12]) diabet|\bha(?:s|ve) diabetes|\bteetotal"
    r"|\b(?:suis|est|soy|es|bin|ist|sono|sou) (?:vegan|vegetari|vegetalien)"
)
_ACCESS = (
    r"\bwheel ?chair(?! (?:basketball|rugby|tennis|manufacturer|company))"
    r"|\bmobility (?:scooter|aid|issue|problem|impair)"
    r"|\b(?:limited|reduced) mobility|\bstep[ -]free|\bscreen ?reader(?! (?:support|testing))|\bbraille"
    r"|\b(?:guide|service|assistance) (?:dog|animal)|\bhearing (?:aid|loss|loop)|\bhard of hearing|\bcochlear"
    r"|\b(?:visual|hearing|sight)(?:ly)?[ -]impair|\blow vision|\bpartially sighted|\bcolou?r[ -]?blind"
    r"|(?:^|\b(?:am|i'm|is|s?he's) )(?:\w+ly )?(?:blind|deaf|disabled|dyslexic|epileptic"
    r"|paraplegic)\b(?! (?:to|by|date|tast))"
    r"|\bha(?:s|ve) (?:a |an )?(?:\w+ )?(?:disability|dyslexia|epilepsy)"
    r"|\b(?:uses?|using|walks? with|on|needs?) (?:a )?(?:cane|crutches|walker|rollator"
    r"|walking (?:stick|frame))\b"
    rf"|\b{_CANNOT} (?:\w+ ){{0,3}}(?:stairs|steps)\b|\b{_CANNOT} (?:walk|stand) (?:far|for|long|more)"
    rf"|\b{_NEEDS} (?:\w+ ){{0,2}}(?:accessible|ramp|captions|subtitles|large (?:print|text)|sign language"
    r"|[ab]sl interpreter|ground[ -]floor|grab (?:bar|rail)|elevator(?! pitch))"
    r"|\b(?:flashing|strobe) lights?|\blip-?read|\baccess(?:ibility)? needs|rollstuhl|fauteuil roulant"
    r"|silla de ruedas"
)
# Mentions that constrain nothing: a denial, a figure of speech, a line of work.
_NO_CONSTRAINT = (
    r"\b(?:no|not|never|no longer|without|n't have|n't)(?: (?:known|any|food|an?|longer|really))* "
    rf"(?:allerg\w+|(?:lactose |gluten )?intoleran\w+|dietary \w+|{_DIET})(?=$|[.,;!]"
    r"| (?:to|or|any|at|but|and)\b)"
    r"|(?<=n't )allergic|\ballerg\w+: (?:none|no)\b"
    r"|\b(?:allergic to|intolerant of) (?:\w+ )?(?:meetings|mornings|mondays|jargon|buzzwords|small talk"
    r"|lateness)"
    r"|\ballergy (?:clinic|research|app|charity)"
)


# A pattern is tried only on text that holds one of its hints, which keeps a bulk load quick.
_HINTS = {
    _ALLERGY: "lerg,anaphyla,epi,injector,liac,liakie,intoleran,unvertr,favism,g6pd"
    ",аллерг,敏,アレルギー,알레르기,uczul"
    ",sensitiv,react,hives,break,swell,close,rash, ill,sick,wheez,vomit,migraine,kill ,threatening",
    _STRICT_DIET: "veg,pesc,kosher,halal,jain,plant,keto,fodmap,free,diet,diabet,teetotal"
    ",digest,ingest,consume"
    ", eat,drink,nut,almond,cashew,gluten,wheat,dairy,lactose,milk,egg,soy,sesame,fish,seafood,shrimp"
    ",prawn,sulf"
    ",sulph,msg,latex,penicillin,aspirin,ibuprofen,codeine,meat,pork,beef,alcohol,gelatin,sugar,caffeine"
    ",animal",
    _ACCESS: "wheel,mobility,step,reader,braille,dog,animal,hearing,cochlear,impair,vision,sighted,blind,deaf"
    ",disab,dyslex,epilep,parapleg,cane,crutch,walk,rollator,stairs,stand f,stand l,stand m,access,ramp"
    ",caption"
    ",subtitle,large,sign l,interpreter,floor,grab,elevator,flashing,strobe,lipread,lip-read,rollstuhl"
    ",roulant,ruedas",
}


@cache
def _constraints() -> list[tuple[list[str], re.Pattern[str]]]:
    return [(hints.split(","), re.compile(pattern)) for pattern, hints in _HINTS.items()]


def is_safety_constraint(text: str) -> bool:
    """An allergy, an intolerance, a strict diet or an access need. A mere liking is none."""
    folded = fold(text).replace("’", "'").replace("_", " ")
    return any(
        pattern.search(sentence) and pattern.search(re.sub(_NO_CONSTRAINT, "-", sentence))
        for hints, pattern in _constraints()
        if any(map(folded.__contains__, hints))
        for sentence in sentences(folded)
    )
