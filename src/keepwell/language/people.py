"""Tells whom a fact is about, from how it begins. English only."""

import re

DEPENDANTS = (
    r"wife|husband|spouse|partner|fianc[eé]e?|girlfriend|boyfriend|(?:step|grand)?(?:son|daughter|child"
    r"|kid)s?|children|bab(?:y|ies)|toddler|twins?|boys?|girls?|teen(?:ager)?|eldest|oldest|youngest"
    r"|little one|\w+[- ]year[- ]old(?: (?:son|daughter))?|(?:step|grand)?(?:mother|father|parents?)"
    r"(?:-in-law)?|mum|mom|dad|grand(?:ma|pa|dad|ad)|gran|nan"
)
OTHERS = (
    r"(?:brother|sister)s?(?:-in-law)?|siblings?|aunt|uncle|cousin|niece|nephew|friends?|neighbou?r|boss"
    r"|manager|colleagues?|co-?workers?|(?:room|flat|house|team)mate|clients?|customers?|guests?|patients?"
    r"|students?|landlord|teacher|doctor|ex"
)
_SUBJECT = re.compile(
    r"(?:(?:my|our|their|his|her|(?:the )?user['’]s) (?:(?:best|little|big|older|younger|eldest|youngest) )?"
    rf"(?P<owned>{DEPENDANTS}|{OTHERS})(?![\w-])"
    # With no "my", only a verb shows that "Teacher" is not the user's own job.
    rf"|(?P<bare>{DEPENDANTS}|{OTHERS})(?=['’]s |,? (?:(?-i:[A-Z])\w+,? )?(?:is|are|was|has|have|can|\w+s) ))"
    r"(?! and I\b)",
    re.IGNORECASE,
)


def whom_about(fact: str) -> str | None:
    """Such as "wife" for "My wife is allergic to shellfish". None for the speaker."""
    found = _SUBJECT.match(fact)
    return (found["owned"] or found["bare"]).lower() if found else None
