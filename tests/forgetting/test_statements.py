import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.forgetting.choosing import chosen
from keepwell.forgetting.matching.rules import Matcher
from keepwell.forgetting.matching.spans import cut
from keepwell.storage.edits import FORGOTTEN


class FactMatcher(Matcher):
    """The rules that need no context, by words alone."""

    def sentences(self, text):
        return [text[slice(*span)] for span, _ in chosen(self, text, self.anywhere)]

    def scrub(self, text):
        return cut(text, [span for span, _ in chosen(self, text, self.anywhere)])


# A fact, the sentences that state it, and the sentences that only look as if they might.
CASES = {
    "Owns a kayak": (
        "I own a kayak|You own a kayak.|Sam owns two kayaks.|Enjoy the kayak!|I went KAYAKING"
        "|A keen kayaker, then."
        "|#seakayak|See kayak_trip.pdf|https://example.com/?q=my%20kayak|ｋａｙａｋ|我有一个kayak",
        "I own a bicycle.|Okay, thanks.|On your own?",
    ),
    "Is allergic to peanuts": (
        "I have a peanut allergy.|Try a peanut-free snack.|No PEANUTS",
        "I like peas.|Is my cat allergic to dust?|Walnuts are in season.",
    ),
    "Lives in Lisbon": (
        "What is the weather in Lisbon?|I moved to lisbon|Lisbon's trams",
        "I live for music.",
    ),
    "Lives in London": (
        "I live in london.|As a Londoner you know.",
        "A long day.|Rain is due across London.",
    ),
    "Lives in New York": ("My flat in New York is small.", "I have a new phone.|What is new?"),
    "Prefers window seats": (
        "I always want a window seat.|Booked: a seat by the window.|I prefer the window."
        "|You prefer window seats",
        "Open the window.|Seat 4 is free.|Your seat is 12A.|I prefer tea.|I use Windows at work.",
    ),
    "Prefers Window Seats": ("A window seat, please", "Open the window."),
    "Likes jazz": ("I love jazz.", "I like plums.|Would you like more?"),
    "Likes plums": ("A plum tart, then.", "Call the plumber.|I like pears."),
    "Likes green tea": (
        "I drink green tea daily.|Tea, green, as ever.",
        "Press the green button.|The team is here.",
    ),
    "Has a dog": (
        "I have a dog.|My dog is ill.|Your dogs will love it.",
        "I have a cat.|Hot dog stands line every street.|That is dogma.",
    ),
    "Has a dog called Rex": ("I have a dog.|How is Rex?", "I called the bank.|Dogs descend from wolves."),
    "Is vegan": ("I'm vegan.|Here are vegan options.|Veganism suits you.", "It is raining.|I am in Vegas."),
    "Has two children": (
        "I have 2 kids.|Both your two children can come.",
        "Table for two.|Children go free on Sundays.",
    ),
    "Has breast cancer": ("I have cancer.", "Roast the chicken."),
    "Cycles to work": ("I cycle to work.|Since you are cycling, take a coat.", "I work late."),
    "Runs on Sundays": ("I ran on Sunday.", "The shop shuts on Sunday.|Run the tests."),
    "Works from home": (
        "I work from home.|You are working at home today.",
        "That works.|The home page loads slowly today.",
    ),
    "Is learning to drive": ("I'm learning to drive!", "I am learning Greek.|The drive is full."),
    "Is 34": ("I am 34.|You're 34", "Bus 34 leaves from the north gate.|It costs 340."),
    "Is 47 years old": ("I'm 47.|My age is 47.|You are a 47-year-old.", "This house is 100 years old."),
    "Was born on 3 March 1984": ("DOB 03/03/1984|Born 1984-03-03.", "The lease ends on 1984-04-03."),
    "Birthday is 1984-03-09": ("I was born on 9 March 1984.|It is Mar 9th, 1984", "It was 9 March 1985."),
    "Earns $85,000": ("I make 85k", "I ran 10k."),
    "Is looking for a new job": ("Good luck with the new job.", "I am looking for a new sofa."),
    "Sees Dr. Okonkwo on Mondays": ("Ask Okonkwo.", "Dr. Smith wrote the paper."),
    "contact_time: mornings": ("Ring me in the morning.", "Good morning, how can I help you?"),
    "Locker number is 4417": ("It's 4417.", "What number is it?|Order 144170 has shipped."),
    "Phone is +44 7700 900123": (
        "Ring 07700900123.|It is (07700) 900-123",
        "Ring 07700 900456.|It is 44 miles.",
    ),
    "Earns 85,000 a year": ("So 85000 it is.|I am on $85,000.", "See you next year.|It weighs 85 kg."),
    "Email is sam.lee@example.com": (
        "Sent to Sam.Lee@example.com.",
        "Write to ana@example.com.|For example, this.",
    ),
    "Birthday is 12 March": ("My birthday is on March 12th.", "The march starts at noon.|Take 12."),
    "Sam": ("Call me Sam.|Hello, sam!", "The same again.|A sample."),
    "short": (
        "Keep your answers short.|answer_style: short|Short, please.",
        "It is a short walk from station to hotel.|A shortage of staff.",
    ),
    "answer_style: short": (
        "Keep answers short from now on, whatever the subject.|Saved [0123456789abcde]: short"
        "|I like it short",
        "What is the answer?|That style is dated.|A short circuit caused the fire.|The film was short.",
    ),
    "preferred_name: Will": ("Call me Will.|Thanks, Will!", "It will rain.|What is its name?"),
    "timezone: Europe/Lisbon": ("I'm on Lisbon time.", "Which timezone is the server in?"),
    "Home City: Leeds": ("Trains to Leeds", "The city is busy."),
    "newsletter: yes": ("Yes to the newsletter.|newsletter: yes", "Yes.|Yes, book it."),
    "contact_time: 9:00-17:30": ("Reach me from 9:00 to 17:30.", "Lunch is at 12:30.|What time is it?"),
    "last_seen: 2031-04-30T10:15:00": ("Saved: 2031-04-30T10:15:00", "It ran at 2031-04-29T10:15:00."),
    "Je préfère le thé au jasmin": (
        "Vous preferez le THE AU JASMIN.|Un jasmin ?",
        "Je prends le train.|The end.",
    ),
    "Wohnt in München": ("Das Wetter in Munchen ist gut.|Ich wohne in MÜNCHEN.", "Ich bin in Eile."),
    "Tiene un perro llamado Tobías": ("¿Cómo está Tobias?", "Tengo un coche."),
    "Живёт в Казани": ("Погода: Казань, +5.|Я живу в Казани.", "Я в офисе."),
    "我周末喜欢爬山": ("祝你爬山愉快！|你周末喜欢爬山。", "我喜欢咖啡。|周末天气很好。"),
    "カヤックを持っています": ("カヤックを楽しんで！", "傘を持っています。"),
    "저는 땅콩 알레르기가 있어요": ("땅콩이 없는 간식입니다.", "저는 학생이에요."),
    "🛶": ("Off in my 🛶", "Off we go."),
    "I strictly avoid restaurants that serve gluten, due to a severe intolerance": (
        "Here is a gluten-free bakery.",
        "Which restaurants are open late?|Severe weather is due.|Avoid the motorway.",
    ),
    "Plays the oboe. Rehearses in Utrecht.": ("Bring the oboe.|Trains to Utrecht", "Play it again."),
}


def each(column):
    return [(fact, sentence) for fact, case in CASES.items() for sentence in case[column].split("|")]


@pytest.mark.parametrize(("fact", "sentence"), [*each(0), *((fact, fact) for fact in CASES)])
def test_a_statement_of_the_fact_goes(fact, sentence):
    assert FactMatcher([fact], []).sentences(sentence)


@pytest.mark.parametrize(("fact", "sentence"), each(1))
def test_a_sentence_that_only_shares_a_common_word_stays(fact, sentence):
    assert FactMatcher([fact], []).scrub(sentence) is sentence


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello. I own a kayak. How are you?", "Hello. [forgotten] How are you?"),
        ("I like plums, I row, and I own a kayak", "I like plums, I row, and [forgotten]"),
        ("I own a kayak and I work in Leeds.", "[forgotten] and I work in Leeds."),
        ("You like plums, own a kayak, and row.", "You like plums, [forgotten], and row."),
        ("I own a kayak, and I paddle it daily.", "[forgotten]"),
        ("I own a kayak, red and rather long.", "[forgotten]"),
        ("Facts:\n- Likes plums\n- Owns a kayak\n- Rows", "Facts:\n- Likes plums\n- [forgotten]\n- Rows"),
        ("1. Pack\n2. Load the kayak\n3. Go", "1. Pack\n2. [forgotten]\n3. Go"),
        ("## Kayak tips\nWear a hat.", "## [forgotten]\nWear a hat."),
        ("| Tent | 2 kg |\n| Kayak | 20 kg |", "| Tent | 2 kg |\n| [forgotten] | [forgotten] |"),
        ('{"gear": ["tent", "a kayak"], "n": 2}', '{"gear": ["tent", "[forgotten]"], "n": 2}'),
        ('{"kayak": {"colour": "red"}, "n": 2}', '{"[forgotten]": {"colour": "[forgotten]"}, "n": 2}'),
        (
            '[1.10, 1e400, 12345678901234567890.5, -0,  "kayak"]',
            '[1.10, 1e400, 12345678901234567890.5, -0,  "[forgotten]"]',
        ),
        ('{"a": "Hi.\\nMy kayak is red.\\nBye \\u00e9"}', '{"a": "Hi.\\n[forgotten]\\nBye \\u00e9"}'),
        ("{'note': 'Gear:\\nkayak'}", "[forgotten]"),
    ],
)
def test_only_what_states_the_fact_is_taken(text, expected):
    assert FactMatcher(["Owns a kayak"], ["Likes plums", "Rows"]).scrub(text) == expected


@pytest.mark.parametrize(
    ("fact", "kept", "goes", "stays"),
    [
        ("Lives in Lisbon", "Sister lives in Lisbon", "I live in Lisbon.", "My sister lives in Lisbon."),
        ("Sister lives in Lisbon", "Lives in Lisbon", "My sister lives in Lisbon.", "I live in Lisbon."),
        ("Likes jazz", "Does not like jazz", "I like jazz.", "I don't like jazz."),
        ("Does not like jazz", "Likes jazz", "I don't like jazz.", "I like jazz."),
        ("Allergic to peanuts", "Allergic to cats", "I'm allergic to peanuts.", "I'm allergic to cats."),
        ("Plays the cello", "Plays the oboe", "I play the oboe better than the cello.", "I play the oboe."),
        (
            "Daughter Mia has asthma",
            "Has a daughter, Mia",
            "Mia needs her asthma pump.",
            "I have a daughter, Mia.",
        ),
        ("preferred_name: Sam", "Sam Okoro is her manager", "Call me Sam.", "Sam Okoro is my manager."),
        ("Gate code note 4417", "Gate code note 4418", "Gate code note 4417", "Gate code note 4418"),
        ("Likes tea number 7", "Likes tea number 8", "I like tea number 7", "I like tea number 8"),
    ],
)
def test_statements_of_other_memories_stay(fact, kept, goes, stays):
    assert FactMatcher([fact], [kept]).scrub(f"{goes}\n{stays}") == f"{FORGOTTEN}\n{stays}"


def test_one_sentence_with_two_allergies_keeps_the_other():
    matcher = FactMatcher(["Allergic to peanuts"], ["Allergic to shellfish"])
    assert (
        matcher.scrub("I'm allergic to shellfish and peanuts.") == "I'm allergic to shellfish and [forgotten]"
    )


def test_every_version_of_a_fact_goes():
    matcher = FactMatcher(["Cycles to work", "Takes the tram to work"], [])
    assert matcher.sentences("The tram was late. Work was fine. I cycle now.") == [
        "The tram was late.",
        "I cycle now.",
    ]


def test_a_statement_wrapped_over_two_lines_goes():
    text = (
        "Thank you for the itinerary, which looks fine. For the record I want a window\nseat on the way out."
    )
    assert FactMatcher(["Prefers window seats"], []).scrub(text).endswith(f"fine. {FORGOTTEN}")


def test_json_is_read_through_its_escapes_and_its_field_names():
    matcher = FactMatcher(["Lives in Malmö", "Prefers window seats"], [])
    text = json.dumps({"city": "Malmö", "seat": "window", "row": 4})
    assert json.loads(matcher.scrub(text)) == {"city": FORGOTTEN, "seat": FORGOTTEN, "row": 4}


def test_the_marker_is_not_taken_for_a_word():
    text = f"Hello. {FORGOTTEN} Bye."
    assert FactMatcher(["Has forgotten"], []).scrub(text) is text


PIECES = [
    *[
        "I",
        "you",
        "my",
        "the",
        "own",
        "like",
        "and",
        "but",
        "it",
        "not",
        "window",
        "seat",
        "plums",
        "row",
        "Sam",
        "4",
        "dog",
        "爬山",
        "é",
    ],
    *(", ", ". ", "! ", "\n", "\n- ", " | ", "; ", ": ", '"', "{", "}", "[", "]", "\\n", "%20", FORGOTTEN),
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map(" ".join)
spellings = st.sampled_from(["kayak", "Kayaks", "KAYAKING", "kayak's", "kayak-shaped", "mykayak", "káyak"])


@given(texts, spellings, texts, st.sampled_from([str, json.dumps, lambda text: json.dumps({text: [text]})]))
def test_the_distinctive_word_never_survives(before, word, after, wrap):
    scrubbed = FactMatcher(["Owns a kayak"], ["Likes plums", "Rows"]).scrub(wrap(f"{before} {word} {after}"))
    assert "yak" not in unicodedata.normalize("NFKD", scrubbed).lower()


@given(st.sampled_from(sorted(CASES)), st.sampled_from(sorted(CASES)), texts)
def test_scrubbing_twice_changes_nothing_more(fact, kept, text):
    matcher = FactMatcher([fact], [kept])
    scrubbed = matcher.scrub(f"{text} {fact} {text}")
    assert matcher.scrub(scrubbed) is scrubbed
    assert matcher.sentences(scrubbed) == []


@given(texts)
def test_text_without_the_fact_is_untouched(text):
    assert FactMatcher(["Owns a kayak"], []).scrub(text) is text


@given(st.text(max_size=30), st.text(max_size=60))
def test_any_fact_and_any_text_can_be_matched(fact, text):
    matcher = FactMatcher([fact], [text[:10]])
    assert bool(matcher.sentences(text)) == (matcher.scrub(text) != text)
