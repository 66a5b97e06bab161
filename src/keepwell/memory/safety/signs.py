"""Evidence for and against a constraint that a sentence's meaning alone blurs. Patterns read folded text."""

import re
from functools import partial

from keepwell.language.people import OTHERS
from keepwell.memory.safety.wording import DIET, DRUG, FOOD, MEDICATION, folded, is_safety_constraint

_TRIGGER = (
    rf"{FOOD}|{DRUG}|\w*berr(?:y|ies)|\w*nuts?|pistachios?|pecans?|kiwis?|mango(?:e?s)?|bananas?|pineapple"
    r"|peach(?:es)?|apples?|cherr(?:y|ies)|melons?|avocados?|citrus|oranges?|grapefruit|tomato(?:es)?|onions?"
    r"|garlic|celery|mustard|corn|oats?|barley|rye|bread|pasta|flour|cheese|cream|butter|yogh?urt|beans?"
    r"|lentils?|peas|chickpeas?|lupin|mushrooms?|chocolate|coffee|wine|beer|crabs?|lobsters?|mussels?"
    r"|oysters?|clams?|scallops?|squid|salmon|tuna|chicken|bacon|ham|honey|salt|sodium|fructose|spic[ey]\w*"
    r"|chill?i\w*|fruit|seeds?|yeast|sweeteners?|aspartame|(?:bee|wasp|hornet)s?|stings?|stung|cats?|dogs?"
    r"|horses?|feathers?|pollen|dust|mou?ld|perfumes?|fragrances?|nickel|plasters?|adhesives?|dye|iodine"
    r"|nsaids?|sulfa|morphine|opi(?:ate|oid)s?|an(?:a)?esthe\w+|eat(?:s|ing)?|ate|bite|trace"
)
_SYMPTOM = (
    r"hives|welts|rash(?:es)?|eczema|dermatitis|blisters?|swell\w*|swollen|puff\w*|(?:blow|balloon)s? up"
    r"|itch\w*|tingl\w+|numb|wheez\w*|sneez\w*|asthma|airways?|throat|breath\w*|chest|vomit\w*|throws? up"
    r"|throwing up|nause\w+|diarrh\w+|cramp\w*|bloat\w*|agony|pain|migraines?|headaches?|palpitations|faints?"
    r"|pass(?:ed|es)? out|collapse\w*|shock|hospital\w*|ambulance|emergency|a&e|er|adrenaline|epinephrine"
    r"|react\w*|flares?|ill|sick|unwell|stomach|gut|tummy|digest\w*|ibs|toilet|deadly|lethal|fatal|dangerous"
    r"|kill|(?:agree|sit well) with|tolerate|eyes|breaks? out|turns? (?:red|blue)"
)
_FORBIDS = (
    r"can ?not|can'?t|must(?:n'?t)?|ha(?:ve|s) to|needs? to|unable|impossible|forbid\w*|off[ -]limits|no-go"
    r"|strict\w*|can only|not allowed|never|ever|at all|completely|entirely"
)
_CONDITION = (
    r"diabet\w+|type [12]|epilep\w+|seizures?|asthma\w*|arthriti\w+|crohn'?s|colitis|ibs|gout|pku|kidneys?"
    r"|renal|liver|heart|blood (?:pressure|sugar)|cholesterol|thyroid|ms|multiple sclerosis|parkinson'?s"
    r"|stroke|palsy|copd|lupus|glaucoma|macular|cataracts?|autis\w+|adhd|bipolar|depression|anxiety"
    r"|pregnan\w+|transplant|surgery|accident|injury|tremor|angina|sensory|chokes|stammer|stutter|vertigo"
    r"|fibromyalgia|chronic|disease|disorder|syndrome|condition|disabilit\w+|diagnos\w+|medical\w*|doctor|gp"
    r"|\w+ologist|psychiatrist|dietitian"
)
_FAITH = (
    r"religio\w+|faith|muslim|jewish|hindu|jain|buddhist|sikh|mormon|adventist|principle|sober|recovery"
    r"|ethical"
)
_AID = (
    r"wheel ?chair|(?:power|electric) ?chair|scooter|crutch(?:es)?|cane|walker|rollator|(?:walking|a) "
    r"(?:stick|frame)|zimmer|prosthe\w+|ramps?|lifts?|elevators?|level access|step[ -]free|ground[ -]floor"
    r"|roll-in|grab \w+|handrails?|disabled \w+|blue badge|accessible|screen ?reader|voiceover|talkback|jaws"
    r"|nvda|magnifi\w+|braille|large (?:print|text|font)s?|high contrast|captions?|subtitles|transcripts?"
    r"|sign language|[ab]sl|interpreter|aac|voice control|dictation|read (?:aloud|out)|audio description"
    r"|hearing \w+|oxygen|cpap|pacemaker"
)
_IMPAIRMENT = (
    r"\b(?:can ?not|can'?t|can only|doesn't|unable to|struggles? (?:to|with)|(?:trouble|difficulty)(?: with)?"
    r"|hard to|barely|hardly|won't)(?: \w+){0,2} (?:walk\w*|climb\w*|stand(?:ing)? (?:for|up)|stairs|steps"
    r"|hear\w*|see(?:ing)?|grip|bend|speak|read small)\b(?! (?:you|why|how|what|the (?!screen)|my|it|this"
    r"|that|a )\w*)|\b(?:stairs|steps|small print)\b.*\b(?:impossible|out of the question|no-go|unreadable"
    r"|too much|beyond me|difficult|hard)|\b(?:los\w+|little|poor|bad|failing|limited|low|no|partial"
    r"|impaired) (?:\w+ ){0,3}(?:sight|eyesight|vision|hearing|mobility)\b|\bmy (?:sight|eyesight|vision"
    r"|hearing|mobility) is (?:\w+ )?(?:poor|bad|failing|limited|going)|\bone (?:hand|arm|leg|ear|eye)\b|\b"
    r"(?:bed|house)[ -]?(?:bound|ridden)|\bampute|\bparaly[sz]ed (?:from|on|in|below)|plegi|non-?verbal"
    r"|\bred (?:from|and) green"
)
_TAKES = (
    r"takes?|taking|(?:'m|am|is|are|'s|been|be|me|him|her|started|back) on|gets?|uses?|inject\w*|prescri\w+"
    r"|wears?|needs?|course of|dose of|give|keeps?|carr(?:y|ies)|upped|depends? on|rel(?:y|ies) on"
)
_DOSE = rf"{MEDICATION}|tablets|capsules|drugs|shots?|patch|drops|pump|dose|dosage|prescri\w+"
_CHEMICAL = (
    rf"(?:{_TAKES}) (?!medicine|routine|caffeine|magazine|\w*line\b|\w*side\b)\w{{5,}}(?:ine|ide|ole|il|ol|in"
    r"|one|ex|ix|ium)"
)
_ROUTINE = (
    r"daily|nightly|weekly|(?:every|each|most) (?:day|morning|night|evening)s?|(?:once|twice|times) a (?:day"
    r"|week)|before bed|at night"
)
_ABSTAINS = (
    r"(?:\w+n'?t|not|never|no longer) (?:\w+ )?(?:eat\w*|touch\w*|drink|have|do|consume|go near|handle)"
    r"|g[ai]ven? up|cuts? out|avoids?|st(?:ay|eer)s? (?:away|clear)|no|nothing (?:from|with)|limit"
)
_OVER = (
    r"used to|no longer|any ?more|stopped|came off|quit|finished|outgr[eo]w\w*|gr[eo]wn? out|healed|was|were"
    r"|thought|as a (?:child|kid|teen\w*)|not|no problem|fine|perfect\w*"
)
_UNSURE = (
    r"might|maybe|considering|thinking (?:of|about)|wonder\w*|whether|hope|try(?:ing)?|tried|should|want"
    r"|one day"
)
_TASTE = (
    r"prefer\w*|loves?|likes?|enjoy\w*|hates?|dislikes?|fan|keen|rather|favou?rite|aversion|can'?t stand "
    r"(?!for)\w+|taste\w*"
)
_TOPIC = (
    r"writ(?:e|ing)|essay|thesis|research\w*|study\w*|teach\w*|design\w*|sell\w*|volunteer\w*|article"
    r"|documentary|paper|read(?:ing)? (?:that|about)|heard|app|about|talk|report|project|building|testing"
    r"|learning|making|our site|work(?:s|ing)? (?:at|on|in|with|as)|nurse|pharmacist|met|run a"
)
_ABSTRACT = (
    r"meetings?|mornings|mondays?|deadlines?|jargon|buzzwords?|drama|work|e-?mails?|spreadsheets?|paperwork"
    r"|politics|traffic|commute|news|nonsense|criticism|flattery|rudeness|bug|code|design|films?|movies?"
    r"|music|ads|people|small talk|typos|information|contracts?|choice|bureaucracy|excuses|stupidity|exercise"
    r"|commitment|housework|lies"
)
_ONCE = (
    r"today|yesterday|tonight|this morning|last night|tomorrow|for (?:dinner|lunch|breakfast)|bought|spent"
)


def _has(pattern: str, plain: str) -> bool:
    return re.search(rf"(?:(?<!\w)|(?='))(?:{pattern})(?!\w)", plain) is not None


def kinds(text: str) -> list[bool]:
    """Each is a shape that a constraint takes, such as a food together with a symptom."""
    has = partial(_has, plain=folded(text))
    trigger, forbids, condition = has(_TRIGGER), has(_FORBIDS), has(_CONDITION)
    takes, abstains = has(_TAKES), has(_ABSTAINS)
    return [
        is_safety_constraint(text),
        trigger and has(_SYMPTOM),
        (has(_DOSE) and takes) or has(DRUG) or has(_CHEMICAL),
        takes and (condition or has(_ROUTINE)),
        has(FOOD + "|animals?") and abstains,
        trigger and forbids,
        (trigger or abstains) and (condition or has(_FAITH)),
        has(rf"{DIET}|veggie|diet|{FOOD}[ -]free|carbs|pureed|soft foods?"),
        has(_AID) and (takes or forbids or condition or has("with|in|requires?|gets? around")),
        re.search(_IMPAIRMENT, folded(text)) is not None,
    ]


def signs(text: str) -> list[bool]:
    found, has = kinds(text), partial(_has, plain=folded(text))
    others = (_CONDITION, _FORBIDS, OTHERS, _OVER, _UNSURE, _TASTE, _TOPIC, _ONCE)
    return [*found, any(found), sum(found) > 1, has(_ABSTRACT) and not has(_TRIGGER), *map(has, others)]
