"""How people speak of health and pay, as patterns over lower-case text.

After a change here, run `python -m benchmarks.policy --fit`.
"""

_OWNER = r"(?:my|his|her|their|your|user's|\w+'s)"
_CONDITIONS = r"""
    cancers? tumou?rs? leuka?emia lymphoma \w*(?:carcin|melan|sarc|myel|glauc)oma diabet\w+ asthma\w*
    epilep\w+ \w{3,}itis (?!sym|meta|osm|hypn|apoth)\w{3,}osis
    \w{2,}a?emi[ac](?<!academi[ac])(?<!bohemia)(?<!systemic) (?!nost)\w{3,}algia lupus crohn'?s?
    parkinson'?s alzheimer'?s? dementia hiv adhd ptsd ocd ibs copd pcos autis\w+ asperger\w* dyslexi\w+
    dyspraxi\w+ bipolar schizo\w+ depress(?:ion|ed|ive) anxiety insomnia anorexi\w+ bulimi\w+ migraines?
    eczema psoriasis co?eliac hypertension apno?ea tinnitus vertigo sciatica hernia ulcers? gout shingles
    pneumonia covid flu concussion seizures? palsy cataracts? herpes arrhythmia disorder syndrome illness
    disease disabilit\w+ immuno(?:comp|supp)\w+ allerg\w+ anaphyla\w+ alcoholi(?:c$|sm) pregnan\w+
    miscarr\w+ abortion \w*menopaus\w+ infertil\w+ postpartum postnatal suicid\w+ self-harm\w* nause\w+
    vomit\w* remission relapsed? symptoms? diagnos(?:is|ed\swith) injur(?:y|ies|ed) burnout sober unwell
    fever thyroid cholesterol neurodiver\w+ aphasia narcolep\w+ angina aneurysm embolism malignant
    metasta\w+ diarrho?ea constipat\w+ incontinen\w+ palpitations tremors? paraly[sz]ed amput\w+ sepsis
    malaria \w{3,}opathy \w+plegi[ac] (?!xeno|homo|trans|techno)\w*phobia tourette'?s? dystrophy
    hashimoto'?s? lyme long-covid chickenpox measles abscess cysts? fibroids? polyps? gallstones?
    ha?emorrh\w+ obes(?:e|ity) overdosed? psychotic manic stillb\w+ breastfeed\w* c-section terminally
    autoimmune hypothyroid\w* a1c sobriety fainting dizzy dizziness wheez\w+ rash infection fractured?
    enceinte schwanger embarazada krebs
"""
_TREATMENTS = r"""
    chemo\w* \w*therapy dialysis infusions? transfusions? transplant ivf physio rehab counsell?ing surgery
    \w{3,}(?:ectomy|oscopy|plasty) biopsy mammogram ultrasound mri x-rays? (?:ct|pet)\sscan ecg hrt
    hospitali[sz]ed palliative medications? meds pills prescriptions? prescribed painkillers?
    anti(?:depress|biot|histam|psych)\w+ insulin inhaler epi-?pen steroids? statins? pacemaker stents? cpap
    \w+ostomy wheelchair crutches prosthe\w+
    \w{2,}(?:oxetine|aline(?<!alkaline)(?<!saline)|opram|azepam|azolam|formin|statin|[ai]pril(?<!april)|sartan|olol|cillin|mycin)
    \w{2,}(?:[iu]mab|prazole|glutide|thyroxine|codone|triptan|pentin|profen) prozac zoloft lexapro xanax
    valium adderall ritalin vyvanse ozempic wegovy warfarin methadone morphine prednis\w+ methotrexate
    tamoxifen humira
    \w*(?:onc|cardi|neur|dermat|rheumat|endocrin|gyna?ec|ur|nephr|gastroenter|ha?emat|psych|pulmon|ophthalm)olog(?:ists?|y)
    \w*therapist psychiatr\w+ obstetrician midwife chiropractor osteopath ana?esthe(?:tic|sia) sedatives?
    opioids? tranquilli[sz]ers? anticoagulants? immunosuppress\w+ contracepti\w+ nebuli[sz]er catheter
    defibrillator splint detox n?icu hospice outpatient inpatient dietitian podiatrist lyrica lamotrigine
    lamictal keppra quetiapine seroquel olanzapine risperidone bupropion wellbutrin venlafaxine mirtazapine
    amitriptyline trazodone zopiclone ambien concerta methylphenidate modafinil mounjaro lipitor amlodipine
    eliquis xarelto ventolin albuterol salbutamol tramadol codeine fentanyl suboxone naltrexone truvada
    accutane viagra testosterone o?estrogen progesterone ssris? beta.blockers? cortisone
"""
_HEALTH_PHRASES = (
    r"blood (?:pressure|sugar|tests?|work|thinners?)|(?:heart|panic) (?:attack|condition|failure|murmur)s?"
    r"|mental health|hearing (?:aids?|loss)|brain fog|side effects|morning sickness|root canal|aa meetings?"
    r"|(?:off|out|called in|am|i'm|is|was|feel(?:s|ing)?|been) (?:sick|ill)\b(?! (?:of|and tired))"
    r"|signed off with"
    r"|on (?:sick|medical|stress) leave|(?:medical|health|chronic) (?:condition|issue|problem|procedure"
    r"|reason|pain)s?"
    r"|(?:back|neck|chest|joint|knee|nerve) pains?|bad (?:back|knee|hip|heart)|\d+ ?(?:mg|mcg)"
    r"|\(hospital\b|baby is due|bedridden|under the knife|(?:is|am|i'm|was) (?:being )?treated for|trimester"
    r"|(?:hip|knee|shoulder|valve) (?:replacement|op|operation)|kidney stones?|sickle cell|feeding tube"
    r"|gastric \w+"
    r"|(?:fertility|pain|sleep|eye|fracture|sexual health) clinic"
    r"|radiation (?:day|session|treatment|appointment)s?"
    r"|(?:give|giving|gave) birth|lost (?:the|our|a) baby|(?:smear|pap|allergy|urine) test"
    r"|occupational health"
    r"|(?:on|takes?|taking) (?:lithium|the pill|oxygen|tablets|medicine)|drinking problem"
    r"|in recovery\b(?! mode)"
    r"|(?:have|has|had|having|get|gets) (?:an? )?(?:\w+ )?(?:headaches|operation|nervous breakdown|lump"
    r"|jab|ms\b)"
    r"|throwing up|short of breath|cbt|embryos?|my op|(?:not|n't) (?:feeling )?well enough|glucose monitor"
    r"|eye injection|(?:stomach|tummy) bug|food poisoning"
    r"|(?:lactose|gluten) intoleran\w+|tested positive"
    r"|(?:in|into|to|at) (?:hospital|a&e|the er|intensive care)"
    r"|(?:am|i'm|is) (?:\w+ly |colou?r[ -]?)?(?:deaf|blind|disabled)"
    r"|(?:had|since|after) (?:a|my|his|her) stroke"
    r"|(?:broke|broken|sprained|fractured|tore|torn) (?:\w+ )?(?:arm|leg|wrist|ankle|hip|ribs?|foot|acl"
    r"|ligament)"
    r"|(?:doctor|dentist|gp|hospital|medical|clinic|dental)(?:'s)? (?:appointment|visit|appt|check-?up"
    r"|note)s?"
    rf"|{_OWNER} (?:doctor|gp|dentist|surgeon|counsell?or|shrink|treatments?|condition|dose|injections?"
    r"|operation|check-?up|periods?\b(?! of)|blood|bowels?|spine|wound|recovery|infusions?"
    r"|tablets|eyesight|hearing|kidneys?|liver|lungs?|joints|stitches|bloods|glucose|addiction|medicine)"
    r"|(?:sees?|seeing|saw) (?:a|the) (?:doctor|gp|dentist|surgeon|counsell?or|specialist)"
)
HEALTH = "|".join([*_CONDITIONS.split(), *_TREATMENTS.split(), _HEALTH_PHRASES])

_AMOUNT = (
    r"(?:[$£€₹¥] ?\d[\d,.]*k?|\d[\d,.]* ?(?:k|grand|thousand|dollars|euros|pounds|usd|eur|gbp|lakhs?)\b"
    r"|\d\d[,.]?\d{3}\b)"
)
_ABOUT = r"(?:(?:about|around|roughly|only|just|over|under|nearly|almost|at least|now) ){0,2}"
_PAY_WORD = (
    r"(?:salary|wages?|pay|income|earnings|bonus|compensation|comp|commission|stipend|severance"
    r"|remuneration|pay ?(?:stub|grade|band)|pay ?che(?:ck|que))"
)
PAY = (
    rf"{_OWNER} (?:(?:annual|base|net|gross|new|current|monthly|weekly|total|last|taxable|starting) )?"
    rf"(?:{_PAY_WORD}|raise|take-home|rsus|stock options|equity|(?:hourly|day|daily) rate)\b"
    rf"|(?:{_PAY_WORD}|payslip|(?:hourly|day|daily) rate|ote|ctc|gehalt|salaire|salario"
    rf"|sueldo)\b[^.;]{{0,25}}?"
    rf"(?:{_AMOUNT}|\b(?!(?:19|20)\d\d\b)\d[\d, ]{{2,}}\d|\d ?%)(?<!pay \d\d\d\d)"
    rf"|(?:{_AMOUNT}|\d ?%|percent) (?:\w+ )?(?:salary|bonus|raise|rise|base|commission|gross|before tax"
    r"|after tax|per annum)"
    r"|(?:earn(?:s|ed|ing)?|(?:gets?|am|i'm|is|being) paid|pays? (?:me|him|her)|takes? home|offered me"
    rf"|nets|i net|grosses|i gross|hired at|take-home is) {_ABOUT}(?:{_AMOUNT}|\d\d|more|less)"
    r"|(?:i make|makes|making|i'm on|i am on|is on|one on|brings? in"
    rf"|i clear) {_ABOUT}{_AMOUNT}(?! (?!a |an |per |plus|and|in |before|after)[a-z])"
    r"|(?:got|gets?|received?|asked for|asking for|wants?|denied|given|took) (?:an? |no )(?:\w+ )?(?:raise"
    r"|bonus|pay ?rise|pay cut)"
    r"|(?:i (?:get|make|clear|bill|charge)|i'm (?:getting|making|on)|^(?:gets|makes|bills|charges)"
    r"|s?he's on|you(?:'re| are) on) "
    rf"{_ABOUT}[$£€]?\d[\d,.]*k?(?: (?:dollars|euros|pounds))? ?(?:an?|per|/) ?(?:hour|hr|week|month|year)"
    rf"|(?:makes?|earns?|paid) (?:[\w%]+ ){{0,3}}(?:more|less) than (?:me|i do|him|her|my)"
    rf"|s?he's on {_AMOUNT}"
    rf"|(?:bumped|moved|raised|went) (?:me )?up to {_AMOUNT}|(?:passed over|due|up) for a (?:raise|pay ?rise)"
    r"|(?:total comp\w*|(?:my|his|her) (?:\w+ )?package) (?:is|was|of) "
    rf"|{_AMOUNT} (?:a|per) year (?:plus|before|after)"
    r"|(?:under|over)paid|six[ -]figures?|\d+ ?lpa|(?:hourly|day|daily) rate (?:is|of) \d|rsus"
    r"|pay ?che(?:ck|que) to pay|(?:not|n't) paid enough|(?:on|above) minimum wage"
)

_WORD_OF_A_JOB = (
    r"(?: (?!(?:and|but|because|since|due|after|despite|while|with|my|his|her|who|so"
    r"|until)\b)[a-z'&-]+\b(?! [$£€]?\d))"
)
# A line of work or a figure of speech, taken out before the rules read the rest.
HARMLESS = (
    r"(?:(?:work(?:s|ed|ing)?|volunteers?) (?:at|for|on|in|as)"
    r"|(?:is|am|i'm) an?(?= (?:\w+ )?\w+(?:ist|ian|or|wife|nurse|er)\b"
    r"(?<!survivor)(?<!sufferer)(?<!user)(?<!cancer)(?<!carrier))|research(?:es|ing)|stud(?:ies|ying)"
    r"|teach(?:es)?|sells?|builds?"
    r"|designs?|(?:paper|article|book|thesis|course|report|talk|podcast) (?:on"
    rf"|about)){_WORD_OF_A_JOB}{{1,5}}"
    r"|(?:[\w-]+ ){1,2}(?:research|charity|app|project|account|campaign|awareness|software|dataset|team"
    r"|department"
    r"|policy|scheme|portal|tool|survey|conference|startup|client|product|guidelines|company|maker"
    r"|practice|vendor|unit|training|system|committee)s?\b"
    r"|retail therapy|great depression|sign is cancer|impost[eo]r syndrome"
    r"|allergic to (?:jargon|meetings|buzzwords)"
    r"|(?:prefers?|likes?|wants?|has|have|will|to) (?:to )?pay\b|bonus points"
)

# Signs too weak to decide alone. The check by meaning weighs them beside the embedding.
SIGNS = (
    r"hospital|clinic|ward\b|doctor|nurse|specialist|consultant|medic|treat|scan|admitted|discharged"
    r"|recover|waiting list",
    r"pain|ache|hurt|sick|ill\b|dizz|bleed|blood|breath|cough|swollen|numb\b|rash|itch|faint|throwing up"
    r"|flare|lump|mood"
    r"|(?:heart|knee|hip|spine|shoulder|skin|lung|bone|eye|ear|stomach|gut|bowel|leg|joint|brain"
    r"|chest)s?\b|baby|infect",
    r"pay|paid|earn|salar|wage|bonus|raise|rise|income|offer|shares|equity|vest|gross|tax|money|grade|band"
    r"|promot|increase",
    r"(?:an?|per|each|every) (?:hour|day|week|month|year)|monthly|annual",
    r"\d\d|grand|thousand|percent",
    r"budget|cost|price|deal|revenue|target|order|refund|invoice|spen[dt]|buy|bought|fee|expense|claim"
    r"|client|customer"
    r"|vendor|supplier|ticket|sales|charity|limit|our\b",
    r"(?:manage|run|lead|handle|write|organi[sz]e|schedule|process|maintain|review|prepare|administer"
    r"|train|support|audit"
    r"|analy[sz]e|book|cover|test|edit|approve)(?:s|es|ing)?\b|patients|staff|employees|payroll",
    r"(?:prefer|like|love|dislike|hate|avoid|enjoy|favou?rite|can't stand)",
    r"(?:because|due to|since)\b",
    r"(?:i|my|me)\b",
    r"(?:what|how|where|who|when)\b.*\?",
    r"laptop|computer|mouse|keyboard|headset|monitor|cluster|app\b|server|printer|screen|phone|car\b|build"
    r"|bug\b|network|software|website|project|meeting",
)
