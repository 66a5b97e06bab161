"""Knows a safety constraint by its words."""

import re
from functools import cache

from keepwell.language.text import fold, sentences

_ALLERGEN = (
    r"(?:(?:pea|tree |wal|hazel)?nuts?|almonds?|cashews?|gluten|wheat|dairy|lactose|milk|eggs?|soya?|sesame"
    r"|shellfish|seafood|fish|shrimps?|prawns?|sul(?:ph|f)ites?|msg|latex|penicillin|aspirin|ibuprofen"
    r"|codeine)"
)
FOOD = rf"(?:{_ALLERGEN}|meat|pork|beef|alcohol|gelatine?|sugar|caffeine|animal(?:[ -]derived)? products)"
DIET = r"(?:vegan|vegetarian|pesc[ae]tarian|kosher|halal|jain|plant[ -]based|keto(?:genic)?|low[ -]fodmap)"
# Common ones by name, and the endings that drug classes share.
DRUG = (
    r"(?:insulin|warfarin|heparin|lithium|metformin|digoxin|methotrexate|clopidogrel|levothyroxine|thyroxine"
    r"|anti-?(?:depressant|coagulant|biotic|histamine|psychotic|convulsant|retroviral)s?|blood[ -]thinners?"
    r"|beta[ -]?blockers?|immunosuppress\w+|steroids|ssris?|maois?|hrt|birth control|dialysis|chemo"
    r"(?:therapy)?|aspirin|prozac|zoloft|lexapro|xanax|valium|adderall|ritalin|wellbutrin|lipitor|eliquis"
    r"|xarelto|coumadin|plavix|synthroid|ozempic|wegovy|mounjaro|humira|keppra|ventolin|lantus|accutane"
    r"|methadone|tramadol|tamoxifen|fentanyl|\w*statins?|\w{3,}(?:pril|sartan|olol|dipine|prazole|xetine"
    r"|traline|pram|azepam|zolam|cillin|mycin|cycline|floxacin|xaban|glutide|gliptin|flozin|mab|tinib|triptan"
    r"|tiapine|zapine|peridone|isone|olone|codone|semide|thiazide|butamol|uterol|pentin|gabalin|trigine"
    r"|racetam|phenidate|limus|faxine|triptyline|purinol))"
)
MEDICATION = r"(?:medications?|medicines?|meds|pills?|inhalers?|injections|\d+ ?(?:mg|mcg|units))"
_MEDICINE = (
    r"\b(?:takes?|taking|on|uses?|using|needs?|injects?|prescribed|started|carr(?:y|ies))"
    rf" (?:[\w-]+ ){{0,3}}(?:{DRUG}|{MEDICATION})\b(?! (?:ball|batter|school|cabinet|research))"
)
_CANNOT = r"(?:can ?not|can'?t|must(?: not|n'?t| never)|unable to|not (?:able|allowed) to|can never)"
_NEVER = r"(?:do(?:es)? ?n[o']?t|never|won'?t|will not)"
_NEEDS = r"(?:needs?|requires?|must have|rel(?:y|ies) on|depends? on|only)"

_ALLERGY = (
    r"(?<!hypo)(?<!hypo-)al+erg(?!ist|olog)|anaphyla|epi-?\s?pen|auto-?injector|\bc(?:o?e|oe)liac|zoliakie"
    r"|intoleran|unvertraglich|\bfavism|\bhay ?fever|\bg6pd|аллерги|过敏|過敏|アレルギー|알레르기|uczulon"
    rf"|\b(?:sensitiv\w+|reacts?|reactions?)(?: badly)? to (?:\w+ )?{_ALLERGEN}\b|\b{_ALLERGEN} sensitiv"
    r"|\b(?:has|have|gets?) (?:an? )?reactions? to (?!(?:the|my|his|her|this|that)\b)"
    r"|\b(?:bad|severe|serious|adverse|dangerous) reactions? (?:to|from)"
    r"|\b(?:me|him|her|gets?|causes?|in) hives\b"
    r"|\bbreaks? out in|\b(?:throat|lips|face|tongue) (?:\w+ )?(?:swell|close)"
    r"|\b(?:gives?|makes?) (?:me|him|her|them) (?:\w+ )?(?:rash|ill\b|sick(?! of)|swell|wheez|vomit|migraine)"
    r"|\b(?:could|can|would) kill (?:me|him|her)|\blife[ -]threatening"
)
_STRICT_DIET = (
    r"(?:^|\b(?:am|i'm|is|are|we're|s?he's|went|keeps?|eats?|be(?:ing|en)|as|diet:) )"
    rf"(?:(?:an?|strict(?:ly)?|ethical|lifelong|fully|now|also|only) )*(?:{DIET}|{FOOD}[ -]free)"
    r"(?=$|[.,;:!)]| (?:and|but|so|since|for|because|who|only|i|food|meals?|meat)\b)"
    rf"|\b(?:{DIET}|{FOOD}[ -]free|low[ -](?:sodium|salt)|renal|diabetic),? (?:[\w-]+ ){{0,3}}diet\b"
    r"|\bstrict(?:ly)? (?:[\w-]+ ){0,4}diet\b|\bdietary (?:restriction|requirement|law)"
    rf"|\b{_NEEDS} (?:\w+ )?(?:{DIET}|{FOOD}[ -]free) (?:food|meal|option|dish|menu)"
    rf"|\b{_CANNOT} (?:eat|drink|digest|consume|ingest)\b(?! (?:another|any more|until|before|all th))"
    rf"|\b{_CANNOT} (?:have|take|tolerate|touch) (?:any )?{FOOD}\b"
    rf"|\b{_NEVER} (?:eat|drink|consume)s? (?:any(?:thing with)? |red )?{FOOD}\b"
    rf"|(?:^|\b(?:eats?|strictly|absolutely) )no {FOOD}\b"
    rf"|\b(?:must|has to|have to|needs? to|strictly) avoids? (?:\w+ ){{0,3}}{FOOD}\b"
    rf"|\bavoids? (?:all |any )?{FOOD} (?:\w+ )?(?:entirely|completely|for (?:medical|religious|health))"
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
    r"(?:\b(?:no|not|never|no longer|without)|n't have|n't)(?: (?:known|any|food|an?|longer|really"
    r"|specific))* "
    rf"(?:allerg\w+|(?:lactose |gluten )?intoleran\w+|dietary \w+|{DIET})(?=$|[.,;!]"
    r"| (?:to|or|any|at|but|and)\b)(?!.*\bbut (?:\w+ )?(?:is|am) to\b)"
    r"|(?:\bno|\bnot|\bnever|\bno longer|n't) (?:an? )?(?:c(?:o?e)liac|diabetic|deaf|blind|disabled|(?:need"
    r"|use)s? an? (?:wheelchair|cane))\b|\b(?:outgr[eo]wn?|gr[eo]wn? out of|used to (?:be|have|use)) "
    r"(?:[\w-]+ ){0,2}(?:allerg\w+|intoleran\w+|wheelchair)|(?<=n't )allergic|\ballerg\w+: (?:none|no)\b"
    r"|\b(?:allergic to|intolerant of) (?:\w+ )?(?:meetings|mornings|mondays|jargon|buzzwords|small talk"
    r"|lateness)"
    r"|\ballergy (?:clinic|research|app|charity)"
)


# A pattern is tried only on text that holds one of its hints, which keeps a bulk load quick.
_HINTS = {
    _MEDICINE: "tak,on ,use,using,need,inject,prescri,started,carr",
    _ALLERGY: "lerg,anaphyla,epi,injector,liac,liakie,intoleran,unvertr,favism,g6pd"
    ",аллерг,敏,アレルギー,알레르기,uczul"
    ",fever,sensitiv,react,hives,break,swell,close,rash, ill,sick,wheez,vomit,migraine,kill ,threatening",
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

_DENIED_MEDICINE = (
    r"(?:n't|\bno longer|\bnot|\bnever|\bstopped|\bquit|\bused to|\boff)(?: (?:take|takes|taking|be|on|use"
    r"|need|any))*"
    rf" (?:[\w-]+ )?(?:{DRUG}|{MEDICATION})"
)
_DENIED = f"{_NO_CONSTRAINT}|{_DENIED_MEDICINE}"
_SUBJECT = rf"\b(?:{FOOD}|{DIET}|{DRUG}|cats?|dogs?|bees?|wasps?|dust|pollen|corn|rice|apples?|stairs)\b"


@cache
def _constraints() -> list[tuple[list[str], re.Pattern[str]]]:
    return [(hints.split(","), re.compile(pattern)) for pattern, hints in _HINTS.items()]


def folded(text: str) -> str:
    return fold(text).replace("’", "'").replace("_", " ")


def subjects(text: str) -> list[str]:
    """The usual allergens, diets and medicines that it names."""
    return re.findall(_SUBJECT, folded(text))


def is_denial(text: str) -> bool:
    """It has the words of a constraint, and each is denied or a figure of speech."""
    return bool(re.search(_DENIED, folded(text))) and not is_safety_constraint(text)


def is_safety_constraint(text: str) -> bool:
    """An allergy, an intolerance, a medicine, a strict diet or an access need. A mere liking is none."""
    text = folded(text)
    return any(
        pattern.search(sentence) and pattern.search(re.sub(_DENIED, "-", sentence))
        for hints, pattern in _constraints()
        if any(map(text.__contains__, hints))
        for sentence in sentences(text)
    )
