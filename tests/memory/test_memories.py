import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest

from keepwell import InvalidInput, NotFound, Refused
from tests.support.checks import places_holding


@pytest.fixture
def assistant(open_on_both):
    return open_on_both()


@pytest.fixture
def memory(assistant):
    return assistant.user("sam", timezone="Asia/Tokyo").memory


def texts(memories):
    return [each.text for each in memories]


def test_only_equal_text_merges(memory):
    ids = {
        memory.save(text).id for text in ("Uses metric units", "Uses metric units", " uses  METRIC units.")
    }
    others = ["Plays the cello", "Runs the orchestra's website", "Likes jazz", "Does not like jazz"]
    for text in others:
        memory.save(text)
    assert len(ids) == 1 and texts(memory.list()) == ["Uses metric units", *others]


def test_parallel_saves_all_succeed_and_leave_one(memory):
    with ThreadPoolExecutor(8) as pool:
        assert len({each.id for each in pool.map(memory.save, ["Prefers aisle seats"] * 8)}) == 1
        list(pool.map(lambda number: memory.save(f"run {number}", key="last_seen"), range(8)))
    assert len(memory.list()) == 2 and len(memory.history("last_seen")) == 7


def test_a_replaced_fact_moves_to_history(memory):
    tram = memory.save("I take the tram to work")
    cycling = memory.save("Cycles to work", replaces=tram.id)
    assert memory.list() == memory.search("tram to work") == [cycling]
    assert texts(memory.history(cycling.id)) == [tram.text]
    walking = memory.save("Walks to work", replaces=tram.id)
    assert memory.list() == [walking] and texts(memory.history(walking.id)) == [cycling.text, tram.text]


def test_replacing_never_leaves_no_fact(memory):
    jazz = memory.save("Likes jazz")
    assert memory.save("Likes jazz", replaces=jazz.id) == jazz
    with pytest.raises(Refused):
        memory.save("My password is hunter2!x", replaces=jazz.id)
    assert memory.list() == [jazz]
    other = memory.save("Does not like jazz")
    assert memory.save(other.text, replaces=jazz.id) == other
    assert memory.list() == [other] and texts(memory.history(other.id)) == [jazz.text]


def test_a_key_holds_one_value_and_keeps_its_kind(memory):
    memory.save("short", key="answer_style")
    memory.save("1", key="last_seen", pinned=False)
    memory.save("2", key="last_seen")
    memory.edit("answer_style", "long")
    assert [(each.key, each.text, each.pinned) for each in memory.list()] == [
        ("last_seen", "2", False),
        ("answer_style", "long", True),
    ]
    assert memory.get("answer_style").text == "long" and memory.get("other") is None


def test_safety_constraints_pin_themselves_unless_told_not_to(memory):
    allergy = memory.save("Allergic to shellfish")
    assert allergy.pinned and not memory.save("Likes tea").pinned
    assert not memory.save("Uses a wheelchair", pinned=False).pinned
    unpinned = memory.edit(allergy.id, pinned=False)
    assert (unpinned.id, unpinned.pinned) == (allergy.id, False)


def test_listing_gives_everything_or_a_page(memory):
    wanted = [f"Likes thing {number}" for number in range(25)]
    assert memory.load({"text": text} for text in wanted).saved == 25
    assert texts(memory.list()) == wanted and texts(memory.list(limit=2, offset=3)) == wanted[3:5]


def test_an_expired_memory_is_never_returned_and_upkeep_removes_it(assistant, memory):
    memory.save("Staying in Oaxaca", key="place", expires=timedelta(seconds=-1))
    assert memory.list() == memory.search("Oaxaca") == memory.export() == [] and memory.get("place") is None
    assistant.upkeep()
    assert "memories" not in places_holding(assistant, "Oaxaca")
    memory.save("On leave", expires=timedelta(seconds=-1))
    assert memory.save("On leave").expires_at is None and texts(memory.list()) == ["On leave"]


@pytest.mark.parametrize(
    "given", ["2090-03-25", date(2090, 3, 25), "2090-03-25T23:59:59", "2090-03-25T14:59:59Z"]
)
def test_an_expiry_is_read_in_the_users_zone(open_assistant, given):
    saved = open_assistant().user("sam", timezone="Asia/Tokyo").memory.save("Away", expires=given)
    assert saved.expires_at == datetime(2090, 3, 25, 14, 59, 59, tzinfo=UTC)


@pytest.mark.parametrize(
    "bad",
    [
        {"text": ""},
        {"text": "x" * 2001},
        {"text": "a", "key": ""},
        {"text": "a", "pinned": "no"},
        {"text": "a", "expires": "soon"},
    ],
)
def test_a_bad_save_is_refused(open_assistant, bad):
    with pytest.raises(InvalidInput):
        open_assistant().user("sam").memory.save(**bad)


def test_export_then_load_loses_nothing_and_can_be_repeated(assistant, memory, open_assistant, tmp_path):
    memory.save("Cycles to work", replaces=memory.save("Takes the tram").id, expires="2090-01-01")
    memory.save("7", key="last_seen", pinned=False)
    memory.save("我周末喜欢爬山", pinned=True)
    assistant.store.put(("prefs", "sam"), "theme", {"colour": "dark", "size": 2})
    exported = json.loads(json.dumps(memory.export()))
    elsewhere = open_assistant(home=tmp_path / "other").user("sam").memory
    for _ in range(2):
        assert elsewhere.load(exported).refused == []
        assert elsewhere.export() == exported
    lena = assistant.user("lena").memory
    lena.load(exported)
    assert texts(lena.list()) == texts(memory.list()) and len(lena.history(lena.list()[0].id)) == 1
    assert assistant.store.get(("prefs", "lena"), "theme").value == {"colour": "dark", "size": 2}


def test_load_reports_each_refused_record_and_keeps_the_rest(memory):
    secret = {"text": "My PIN is 4821"}
    report = memory.load(
        [
            {"text": "Rows"},
            secret,
            {"txt": "x"},
            {"text": "Swims", "pined": True},
            {"text": "Fine", "history": [secret]},
            {"text": "rows"},
        ]
    )
    assert [place for place, _ in report.refused] == [1, 2, 3, 4] and "4821" not in str(report)
    assert texts(memory.list()) == ["Rows"]


def test_the_workplace_policy_screens_keyed_values(open_assistant):
    memory = open_assistant(policy="workplace").user("sam").memory
    with pytest.raises(Refused) as caught:
        memory.save("not Tuesdays, chemotherapy", key="contact_time")
    assert "chemo" not in str(caught.value)
    with pytest.raises(NotFound):
        memory.history("contact_time")
