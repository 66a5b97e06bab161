import re
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keepwell import InvalidInput
from keepwell.storage.schema import new_id
from keepwell.testing import ScriptedModel, call
from tests.support.checks import text_of


def texts(memories):
    return [each.text for each in memories]


def test_recall_gives_date_end_and_an_id_to_replace_by_in_one_call(open_on_both):
    def replace_it(messages):
        [short] = re.findall(r"- \[(\w{6})\] Is moving house next month \(2019-05-01\)\n", messages[-1].text)
        return call("save_memory", fact="Has moved house", replaces=short)

    model = ScriptedModel([replace_it, "Saved."])
    sam = open_on_both(model=model).user("sam", timezone="America/Lima")
    sam.memory.save("Is moving house next month", said_at=date(2019, 5, 1))
    sam.memory.save("Works from Porto", said_at="2020-01-02", expires="2099-03-31")
    sam.send("We have moved")
    assert "] Works from Porto (2020-01-02, until 2099-03-31)\n" in text_of(model.requests[0])
    assert texts(sam.memory.list()) == ["Works from Porto", "Has moved house"]


def test_of_two_that_disagree_the_newer_comes_first(open_assistant):
    memory = open_assistant().user("sam").memory
    for newest in ("Lisbon", "Berlin", "Lisbon"):
        memory.save(f"Lives in {newest}")
        block = str(memory.recall("Is Lisbon where I live?"))
        assert "newest first" in block and re.findall(r"Lives in (\w+)", block)[0] == newest


def test_history_is_reached_with_its_period(open_on_both):
    model = ScriptedModel([call("search_memory", query="work"), "At Acme."])
    sam = open_on_both(model=model).user("sam", timezone="UTC")
    acme = sam.memory.save("Works at Acme", said_at="2020-02-01")
    sam.memory.save("Works at Initech", said_at="2023-06-01", replaces=acme.id)
    [searched] = sam.send("Where did I work before?").tool_calls
    assert "Works at Acme (no longer true; held 2020-02-01 to 2023-06-01)" in searched.result
    assert "Acme" not in text_of(model.requests[0]) and texts(sam.memory.search("work")) == [
        "Works at Initech"
    ]
    expected = {date(2019, 1, 1): [], date(2021, 1, 1): ["Works at Acme"], "2023-06-01": ["Works at Initech"]}
    assert {day: texts(sam.memory.search("work", at=day)) for day in expected} == expected
    with pytest.raises(InvalidInput, match="'at'"):
        sam.memory.search("work", at="last spring")
    sam.memory.forget(acme.id)
    assert sam.memory.search("work", at=date(2021, 1, 1)) == []


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(years=st.permutations([2018, 2019, 2020, 2021]))
def test_the_latest_statement_wins_in_whatever_order_it_arrives(open_assistant, years):
    memory = open_assistant().user(new_id()).memory
    for year in years * 2:
        memory.save(f"Town {year}", key="home", said_at=f"{year}-01-01")
    assert memory.get("home").text == "Town 2021"
    assert texts(memory.history("home")) == ["Town 2020", "Town 2019", "Town 2018"]
    for year in years:
        assert texts(memory.search("town", at=f"{year}-06-01")) == [f"Town {year}"]


@pytest.mark.parametrize("step", [1, -1])
def test_imports_in_either_order_end_with_the_newer_fact(open_assistant, step):
    def extract(messages):
        known = re.findall(r"- \[(\w+)\]", messages[0].text)
        return call("save_memory", fact=messages[1].text, replaces=known[0] if known else None)

    assistant = open_assistant(memory={"extract": True, "extraction_model": ScriptedModel(extract)})
    sam = assistant.user("sam")
    for town, year in [("Ghent", 2022), ("Tartu", 2024)][::step]:
        sam.threads.load([{"role": "user", "content": f"I live in {town}", "at": f"{year}-05-01T12:00"}])
        assistant.upkeep()
    [current] = sam.memory.list()
    assert (current.text, current.said_at.year) == ("I live in Tartu", 2024)
    assert texts(sam.memory.history(current.id)) == ["I live in Ghent"]


def test_an_older_export_changes_nothing_newer(open_on_both):
    assistant = open_on_both()
    memory, other = assistant.user("sam").memory, assistant.user("lena").memory
    memory.save("short", key="answer_style")
    tram, kayak, tea = map(memory.save, ("Takes the tram", "Owns a kayak", "Likes tea"))
    older = memory.export()
    memory.save("long", key="answer_style")
    memory.save("Cycles", replaces=tram.id)
    memory.edit(tea.id, pinned=True)
    memory.forget(kayak.id)
    newer = memory.export()
    [(place, reason)] = memory.load(older).refused
    assert place == 2 and "--restore-forgotten" in reason and memory.export() == newer
    memory.load(older, restore_forgotten=True)
    assert sorted(texts(memory.list())) == ["Cycles", "Likes tea", "Owns a kayak", "long"]
    for export in (older, newer, older):
        other.load(export)
    assert sorted(texts(other.list())) == sorted(texts(memory.list()))
    assert texts(other.history("answer_style")) == ["short"]


def test_a_summary_does_not_offer_a_superseded_fact(open_assistant):
    model = ScriptedModel(lambda messages: "I see.")
    summary = "The user lives in Lisbon. The user lives in Lisbon with two greyhounds. The user rows."
    threads = {"summarize_after": 4, "keep": 2, "summary_model": ScriptedModel(lambda messages: summary)}
    sam = open_assistant(model=model, threads=threads).user("sam")
    lisbon = sam.memory.save("Lives in Lisbon")
    for _ in range(4):
        sam.send("Go on", thread="t")
    assert summary in model.requests[-1][0].text
    sam.memory.save("Lives in Berlin", replaces=lisbon.id)
    sam.send("Go on", thread="t")
    shown = "\nThe user lives in Lisbon with two greyhounds. [No longer true: Lives in Lisbon] The user rows."
    assert shown in model.requests[-1][0].text


def test_edits_keep_capitals_and_the_users_choice_of_pin(open_on_both):
    memory = open_on_both().user("sam").memory
    assert memory.edit(memory.save("works at nasa").id, "Works at NASA").text == "Works at NASA"
    style = memory.edit(memory.save("short", key="answer_style").id, pinned=False)
    assert style in memory.recall("Hello").ranked
    assert memory.edit(style.id, "very short") in memory.recall("Hello").ranked
    allergy = memory.edit(memory.save("Allergic to nuts").id, pinned=False)
    assert not memory.edit(allergy.id, "Allergic to walnuts").pinned
    assert memory.edit(memory.save("Likes eggs").id, "Allergic to eggs").pinned


@pytest.mark.parametrize(
    ("fact", "about"),
    [
        ("My wife is allergic to shellfish", "wife"),
        ("User's best friend Ana plays chess", "friend"),
        ("Son's birthday is in May", "son"),
        ("My wife and I like jazz", None),
        ("Teacher at a primary school", None),
        ("Has a daughter", None),
    ],
)
def test_a_fact_says_whom_it_is_about(open_assistant, fact, about):
    memory = open_assistant().user("sam").memory
    assert memory.save(fact).about == about
    assert (f"(about their {about}, " in str(memory.recall("Hello"))) == bool(about)
