import pytest

from keepwell import ModelError
from keepwell.events import MemorySaved
from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.testing import ScriptedModel, call
from tests.support.checks import places_holding

NOTED = "I've noted your severe allergy."


def pinned(user):
    return [each.text for each in user.memory.list() if each.pinned]


@pytest.fixture
def forgetful():
    return ScriptedModel(lambda messages: NOTED)


def test_what_the_model_only_claims_to_note_is_kept_and_the_user_is_told(open_on_both, forgetful, caplog):
    sam = open_on_both(model=forgetful).user("sam")
    *events, reply = sam.stream("Hello. By the way, I'm allergic to sesame, what can I cook?", thread="t")
    [memory] = sam.memory.list()
    assert (memory.text, memory.pinned, memory.source.thread) == ("I'm allergic to sesame", True, "t")
    [notice] = reply.notices
    assert MemorySaved(memory) in events and memory.text in notice and "sesame" not in caplog.text
    sam.send("I have a sesame allergy.")
    assert "sesame" in forgetful.requests[-1][0].text and sam.memory.list() == [memory]


def test_wordings_are_told_apart_by_meaning(open_assistant, forgetful):
    assistant = open_assistant(model=forgetful, embedder=DEFAULT_EMBEDDER)
    kept = [
        "Kiwi makes my throat itch.",
        "I take warfarin.",
        "My son reacts badly to eggs.",
        "I can't manage stairs.",
    ]
    passed_over = [
        "I'm allergic to meetings.",
        "My boss is vegan.",
        "I used to take warfarin.",
        "Is kiwi an allergen?",
    ]
    for text in kept + passed_over:
        assistant.user("sam").send(text)
    assert pinned(assistant.user("sam")) == kept
    assert assistant.user("lena").memory.save("Swells up after eating prawns").pinned


@pytest.mark.parametrize(
    ("said", "saved", "added"),
    [
        ("I'm badly allergic to peanuts, so keep that in mind.", "Has a severe peanut allergy", False),
        ("Ich bin gegen Erdnüsse allergisch.", "Is allergic to peanuts", False),
        ("I'm allergic to peanuts and papaya.", "Allergic to peanuts", True),
        ("My wife is allergic to shellfish.", "Is allergic to shellfish", True),
        ("Kiwi makes my throat swell.", "Should skip kiwi", False),
    ],
)
def test_it_adds_only_what_the_models_save_lacks(open_assistant, said, saved, added):
    sam = open_assistant(model=ScriptedModel([call("save_memory", fact=saved), "Saved."])).user("sam")
    sam.send(said)
    assert pinned(sam) == [saved, *[said] * added]


def test_it_is_kept_even_if_the_model_fails(open_assistant):
    sam = open_assistant(model=ScriptedModel(lambda messages: RuntimeError("down"))).user("sam")
    with pytest.raises(ModelError):
        sam.send("I use a wheelchair.")
    assert pinned(sam) == ["I use a wheelchair."]


def test_not_from_an_import_a_private_thread_a_quotation_or_against_the_users_wish(open_assistant, forgetful):
    assistant = open_assistant(model=forgetful)
    sam = assistant.user("sam")
    sam.threads.load([{"role": "user", "content": "I'm allergic to sesame."}], thread="old")
    sam.send("Go on", thread="old")
    sam.send("I'm allergic to sesame.", private=True)
    for text in ("Translate this: {}", "{} Don't save that.", "Forget that {}", "Suppose {}"):
        sam.send(text.format("I'm allergic to sesame."))
    assistant.upkeep()
    assert sam.memory.list() == []


@pytest.mark.parametrize("options", [{"policy": "workplace"}, {"disabled_tools": ["save_memory"]}])
def test_not_against_the_policy_or_with_saving_off(open_assistant, forgetful, options):
    sam = open_assistant(model=forgetful, **options).user("sam")
    reply = sam.send("I take insulin for my diabetes.")
    assert sam.memory.list() == [] and reply.notices == ["Nothing was saved to memory in this turn."]


def test_forgetting_reaches_the_notice_that_quoted_it(open_assistant, forgetful):
    assistant = open_assistant(model=forgetful)
    sam = assistant.user("sam")
    sam.send("I'm allergic to sesame.")
    sam.memory.forget(sam.memory.list()[0].id)
    assert places_holding(assistant, "sesame") == []


def test_a_constraint_spread_over_lines_or_sentences_is_kept_whole(open_assistant, forgetful):
    assistant = open_assistant(model=forgetful, embedder=DEFAULT_EMBEDDER)
    daughter = "My daughter is six. She is allergic to eggs."
    for text, kept in {
        "I'm allergic to:\n- peanuts\n- sesame\n\nWhat can I cook?": ["I'm allergic to: peanuts, sesame"],
        "My medications:\n1. warfarin\n2. metformin": ["My medications: warfarin, metformin"],
        "Allergies: peanuts, sesame": ["Allergies: peanuts, sesame"],
        "About me:\n- I like jazz\n- I take warfarin": ["- I take warfarin"],
        daughter: [daughter],
        "My boss is visiting. He is allergic to eggs.": [],
        "Medications: none": [],
        "Search my notes for allergic reactions": [],
        "Look for a bakery, since I have a nut allergy": ["I have a nut allergy"],
        "I need to buy:\n- peanuts\n- milk": [],
    }.items():
        user = assistant.user(" ".join(text.split()))
        user.send(text)
        assert pinned(user) == kept


def test_a_bare_answer_is_pinned_with_what_it_answers(open_assistant):
    cases = [
        ("Gladly. Do you have any allergies?", "Yes, peanuts and kiwi.", ["Allergies: peanuts and kiwi"]),
        ("For how many? Any allergies or intolerances?", "Yep: eggs", ["Allergies or intolerances: eggs"]),
        ("Are you on any medication?", "Just warfarin", ["Medicines: Just warfarin"]),
        ("Do you have any allergies?", "No, nuts are fine.", []),
        ("Do you have any allergies?", "Yes, a few.", []),
        ("What is in your cupboard? Any allergies?", "Beans and tomatoes", []),
        ("Which allergen should the leaflet cover?", "Peanuts", []),
    ]
    replies = [reply for question, _, _ in cases for reply in (question, "Good.")]
    assistant = open_assistant(model=ScriptedModel(replies))
    for number, (_, answer, kept) in enumerate(cases):
        user = assistant.user(f"user-{number}")
        user.send("Plan a dinner", thread="t")
        assert (len(user.send(answer, thread="t").notices), pinned(user)) == (len(kept), kept)
