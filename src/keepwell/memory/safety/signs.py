"""Evidence for and against a constraint that a sentence's meaning alone blurs. Patterns read folded text."""

import re
from functools import partial

from keepwell.language.people import DEPENDANTS, OTHERS
from keepwell.memory.safety.wording import DIET, DRUG, FOOD, MEDICATION, folded, is_safety_constraint

_TRIGGER = (
    rf"{FOOD}|{DRUG}|\w*berr(?:y|ies)|\w*nuts?|pistachios?|pecans?|kiwis?|mango(?:e?s)?|bananas?|pineapple"
    r"|peach(?:es)?|apples?|cherr(?:y|ies)|melons?|avocados?|citrus|oranges?|grapefruit|tomato(?:es)?|onions?"
    r"|garlic|celery|mustard|carrots?|peppers?|nightshades?|corn|oats?|barley|rye|\w*wheat|grains?|bread"
    r"|pasta|flour|cheese|cream|butter|yogh?urt|beans?|legumes?|lentils?|peas|chickpeas?|lupin|mushrooms?"
    r"|chocolate|coffee|wine|beer|crabs?|lobsters?|mussels?|oysters?|clams?|scallops?|squid|salmon|tuna"
    r"|chicken|bacon|ham|honey|salt|sodium|fructose|histamine|spic[ey]\w*|chill?i\w*|paprika|cinnamon|fruit"
    r"|seeds?|yeast|sweeteners?|aspartame|(?:bee|wasp|hornet)s?|stings?|stung|(?:cat|dog|horse)s|feathers?"
    r"|fur|wool|pollen|dust|mou?ld|perfumes?|fragrances?|scents?|nickel|plasters?|adhesives?|dye|iodine"
    r"|nsaids?|sulfa|morphine|opi(?:ate|oid)s?|an(?:a)?esthe\w+"
)
_EATING = r"eat(?:s|ing|en)?|ate|bite|trace|drinks?|foods?|anything with|contain\w*"
# These are seldom said of anything but a body.
_SYMPTOM = (
    r"hives|welts|rash(?:es)?|blotch\w*|eczema|dermatitis|blisters?|swell\w*|swollen|puff\w*|(?:blow"
    r"|balloon)s? up|itch\w*|tingl\w+|numb|wheez\w*|sneez\w*|asthma|airways?|throat|breath\w*|for air"
    r"|vomit\w*|throws? up|throwing up|nause\w+|diarrh\w+|the runs|cramp\w*|bloat\w*|reflux|heartburn"
    r"|migraines?|seizures?|palpitations|resuscitat\w+|adrenaline|epinephrine|(?:breaks?|comes?"
    r"|brings? \w+) out in|turns? (?:red|blue)"
)
_HARM = (
    r"chest|agony|pain|headaches?|faints?|pass(?:ed|es)? out|collapse\w*|shock|hospital\w*|ambulance"
    r"|emergency|a&e|er|react\w*|flares?|triggers?|sets? off|ill|sick(?! of)|unwell|stomach|gut|insides|body"
    r"|tummy|digest\w*|ibs|toilet|deadly|lethal|fatal|dangerous|kills? (?:me|him|her)|nearly died|(?:agree"
    r"|sit well) with|tolerate|eyes|(?<!no )(?:problems?|trouble|issues?)"
)
# Whatever the verb, something acts on the writer's body.
_AFFECTS = (
    r"(?:my|his|her) (?:mouth|tongue|lips|skin|face|nose|lungs|joints|bowels|belly|system|airways?)"
    r"|(?:leaves?|puts?|lands?|sends?|wipes?|knocks?|floors?|has|hits?|does|affects?|upsets?|poisons?) (?:me"
    r"|him|her)|affected by|doubled? (?:over|up)|intensive care|icu|gasp\w+|chok\w+|dizz\w+|suffer\w*"
)
_FORBIDS = (
    r"(?:can ?not|can'?t|can never|must(?: not|n'?t| never)|unable to|not (?:allowed|supposed|able) to|told "
    r"(?:not|never) to) (?:\w+ )?(?:eat|have|do|take|touch|go|be|handle|process|cope|deal|drink|contain"
    r"|digest|tolerate|use)|(?:must|ha(?:ve|s) to|needs? to) (?:avoid|stay|steer|limit|cut|keep|watch|be|eat"
    r"|count)|forbid\w*|off[ -]limits|off the (?:table|menu)|no-go|(?:is|are) out(?! of)|away from|strict\w*"
    r"|can only|ever|completely|entirely"
)
_CONDITION = (
    r"diabet\w+|type [12]|epilep\w+|seizures?|asthma\w*|arthriti\w+|crohn'?s|colitis|ibs|gout|pku|kidneys?"
    r"|renal|liver|heart|blood (?:pressure|sugar)|cholesterol|thyroid|an(?:a)?emia|ms|multiple sclerosis"
    r"|parkinson'?s|stroke|palsy|copd|hay ?fever|lupus|glaucoma|macular|cataracts?|autis\w+|adhd|dys(?:lex"
    r"|prax)\w+|bipolar|depression|anxiety|pregnan\w+|transplant|surgery|accident|injury|rsi|tremor|angina"
    r"|sensory|chokes|stammer|stutter|vertigo|fibromyalgia|chronic|disease|disorder|syndrome|disabilit\w+"
    r"|diagnos\w+|medically|medical (?:advice|reasons?|condition)|doctor|gp|\w+iatrician"
    r"|\w+ologist|psychiatrist|my "
    r"(?:bad )?(?:knees?|hips?|legs?|back|spine|hands)"
)
_FAITH = (
    r"religio\w+|faith|muslim|jewish|hindu|jain|buddhist|sikh|mormon|adventist|principle|sober|recovery"
    r"|ethical"
)
_AID = (
    r"(?:wheel|power(?:ed)?|electric) ?chair|crutch(?:es)?|white stick|cane"
    r"|walker|rollator|(?:walking|with a|with two) "
    r"(?:sticks?|frame)|zimmer|prosthe\w+|level access|step[ -]free|roll-in|grab (?:bar|rail)s?|disabled \w+"
    r"|blue badge|screen ?reader|voiceover|talkback|jaws|nvda|magnifi\w+|braille|large (?:print|text|font)s?"
    r"|high contrast|sign language|[ab]sl|aac|audio description|hearing (?:aid|loop)s?|oxygen|cpap|pacemaker"
    r"|nebuli[sz]er"
)
# Anyone may want these, so they count only with a need.
_HELP = (
    r"ramps?|lifts?(?! (?:to|home|from)\b)"
    r"|elevators?|ground[ -]floor|handrails?|accessible|captions?|subtitles|interpreter"
    r"|voice control|dictation|read (?:aloud|out)|(?:without|no) (?:stairs|steps)|seating"
)
_NEED = r"needs?(?! to)|requires?|rel(?:y|ies) on|depends? on|must have|ha(?:ve|s) to"
_IMPAIRMENT = (
    r"(?:can ?not|can'?t|can only|doesn't|unable to|struggles? (?:to|with)|(?:trouble|difficulty)(?: with)?"
    r"|hard to|barely|hardly|won't)(?: \w+){0,3} (?:walk\w*|climb\w*|stand(?:ing)? (?:for|up)|my feet|stairs"
    r"|steps|hear\w*|see(?:ing)?|grip|bend|read small)\b(?! (?:you|why|how|what|the (?!screen)|my|it|this"
    r"|myself|that|a|past)\b)|my (?:eyes|ears|legs|knees|hips) are (?:\w+ )?(?:bad|poor|shot|going|failing)"
    r"|(?:stairs|steps|small print|on foot|walking)\b.*\b(?:impossible|out of the question|no-go|unreadable"
    r"|too much|beyond me|difficult|hard)|(?:los\w+|little|poor|bad|failing|limited|low|no|partial|impaired) "
    r"(?:\w+ ){0,3}(?:sight|eyesight|vision|hearing|mobility)|my (?:sight|eyesight|vision|hearing"
    r"|mobility) is (?:\w+ )?(?:poor|bad|failing|limited|going)|(?:one|lost (?:my|an?)) (?:hand|arm|leg|foot"
    r"|ear|eye)|(?:bed|house)[ -]?(?:bound|ridden)|amput\w+|paraly[sz]ed (?:from|on|in|below)|\w+plegi\w+"
    r"|is non-?verbal|red (?:from|and) green|(?:registered|\w+ly|going) (?:blind|deaf)"
)
_TAKES = (
    r"takes?|taking|(?:'m|am|is|are|'s|been|be|me|him|her|son|daughter|started|back) on|gets?|uses?|inject\w*"
    r"|prescribed|wears?|needs?|course of|dose of|give|keeps?|carr(?:y|ies)|upped|depends? on|rel(?:y|ies) on"
)
_DOSE = (
    rf"{MEDICATION}|tablets|capsules|drugs|shots|patch|drops|pump|dose|dosage|prescri\w+|infusions?|jabs?"
    r"|spray|puffer|steroid \w+"
)
_MEDICATED = (
    r"medicated|anticoagulated|immunosuppressed|adrenaline|epinephrine"
    r"|(?:my|his|her) (?:\w+ ){0,2}(?:injections?|dose|tablets|meds|pills?|medications?|medicines?)"
)
# What follows may be a medicine that no list has.
_TAKES_A_NAME = re.compile(
    r"\b(?:[Tt]ak(?:es?|ing)|(?:['’]m|am|[Ii]s|been|me|him|her|son|daughter|started|back) on|prescribed"
    r"|inject\w*|course of|gets?) (?:my |his |her )?(?:[A-Z]\w{3,}|(?!medicine|routine|caffeine|\w*line\b"
    r"|\w*side\b)\w{5,}(?:ine|ide|ole|il|ol|in|one|ex|ix|ium|ast))\b"
)
_ROUTINE = (
    r"daily|nightly|weekly|(?:every|each|most) (?:day|morning|night|evening|month)s?|(?:once|twice|times) a "
    r"(?:day|week)|before (?:bed|breakfast)|at night"
)
_ABSTAINS = (
    r"(?:\w+n'?t|not|never) (?:\w+ )?(?:eat\w*|touch\w*|drink|do|consume|mix|pass\w*)"
    r"|g[ai]ven? up|cuts? out|st(?:ay"
    r"|eer)s? (?:away|clear)|no|nothing (?:from|with)|(?<!live )without|avoids? all"
)
_AGAINST = (
    OTHERS,
    # Over.
    r"used to|no longer|any ?more|stopped|came off|off the \w+ now|quit|finished|outgr[eo]w\w*|gr[eo]wn? out"
    r"|healed|(?:was|were) (?!told|prescribed|diagnosed)\w+|thought|as a (?:child|kid|teen\w*)",
    # Denied.
    r"(?:'m|am|is) not|no problem|fine|perfect\w*|never bother\w+|can (?:eat|have|manage)",
    # Not yet so.
    r"might|may|maybe|consider\w+|thinking (?:of|about)|wonder\w*|curious|whether|hope|try(?:ing)?|tried"
    r"|should|want|one day|'d|would",
    # A taste.
    r"prefer\w*|loves?|likes?|enjoy\w*|hates?|dislikes?|fan|keen|rather|favou?rite|aversion|can'?t (?:stand "
    r"(?!for)\w+|resist|get enough|live without)|taste\w*",
    r"sometimes|usually|often|mostly|tend|rarely|now and then|much|less",
    # A subject or a trade.
    r"writ(?:e|ing)|essay|thesis|research\w*|study\w*|teach\w*|design\w*|sell\w*|volunteer\w*|article"
    r"|documentary|paper|book (?:on|about)|read(?:ing)? (?:that|about|a)|heard|noticed|app|(?<!get )about"
    r"|talk|report|project|building|testing|learning|making|our site|work(?:s|ing)? (?:at|on|in|with|as)"
    r"|for a living|nurse|pharmacist|met|run a|their|they",
    # Once.
    r"today|yesterday|tonight|this morning|last night|tomorrow|for (?:dinner|lunch|breakfast)|bought|buy"
    r"|spent|pick up",
    # Whoever has it is not of the household.
    rf"(?:{OTHERS}|people|someone|man|woman|guy) (?:who|with|that)|^(?:my|our|a|an|the) (?!(?:\w+ )?"
    rf"(?:{DEPENDANTS}|family|house\w*|diet|food|medic\w+|meds|vision|hearing|sight)\b)(?!.*\b(?:i|me"
    r"|my)\b)\w+",
)


def _has(pattern: str, plain: str) -> bool:
    return re.search(rf"(?:(?<!\w)|(?='))(?:{pattern})(?!\w)", plain) is not None


def names_a_substance(text: str) -> bool:
    """A food, a medicine or a diet."""
    return _has(f"{_TRIGGER}|{DIET}", folded(text))


def kinds(text: str) -> list[bool]:
    """Each is a shape that a constraint takes, such as a food together with a symptom."""
    has = partial(_has, plain=folded(text))
    trigger, forbids, condition = has(_TRIGGER), has(_FORBIDS), has(_CONDITION)
    takes, abstains, food = has(_TAKES), has(_ABSTAINS), trigger or has(_EATING)
    return [
        is_safety_constraint(text),
        food and has(_SYMPTOM),
        food and has(_HARM),
        trigger and has(_AFFECTS),
        has(DRUG) or (takes and has(_DOSE)) or has(_MEDICATED),
        _TAKES_A_NAME.search(text) is not None,
        takes and condition,
        has(rf"{FOOD}|animals") and abstains,
        trigger and forbids,
        (food or abstains) and (condition or has(_FAITH)),
        has(rf"{DIET}|veggie|{FOOD}[ -]free|free of|pureed|soft foods?"),
        has(_AID) or (has(_HELP) and has(_NEED)),
        has(_IMPAIRMENT),
        condition and has(rf"can ?not|can'?t|{_NEED}"),
    ]


def signs(text: str) -> list[bool]:
    found, has = kinds(text), partial(_has, plain=folded(text))
    # "Allergic to meetings" and "opera gives me a rash" name nothing that a body meets.
    figurative = has("allergic to|intolerant of|(?:gives?|makes?) me") and not has(f"{_TRIGGER}|{_EATING}")
    against = [figurative, *map(has, _AGAINST)]
    weak = (_TRIGGER, _SYMPTOM, _CONDITION, _FORBIDS, _ROUTINE)
    return [*found, any(found), sum(found) > 1, *map(has, weak), *against, any(against)]
