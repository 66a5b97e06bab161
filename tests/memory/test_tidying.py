import pytest

from keepwell import InvalidInput, NotFound

PAIRS = {
    ("Lives in Lisbon", "Lives in Berlin"): "conflict",
    ("Likes jazz", "Does not like jazz"): "conflict",
    ("Prefers window seats", "I love a window seat"): "repeat",
}
APART = ["My sister lives in Porto", "Allergic to nuts", "Allergic to eggs", "Likes blues"]


@pytest.fixture
def assistant(open_on_both):
    assistant = open_on_both()
    for text in [*(text for pair in PAIRS for text in pair), *APART]:
        assistant.user("sam").memory.save(text)
    return assistant


def test_upkeep_finds_pairs_and_changes_no_memory(assistant):
    memory = assistant.user("sam").memory
    before = memory.list()
    assistant.upkeep()
    assert {(pair.older.text, pair.newer.text): pair.kind for pair in memory.review()} == PAIRS
    assert memory.list() == before and assistant.user("lena").memory.review() == []


def test_the_user_settles_each_pair_once_and_nothing_is_lost(assistant):
    memory = assistant.user("sam").memory
    seats, jazz, home = memory.review()
    with pytest.raises(NotFound):
        assistant.user("lena").memory.resolve(home.id, "newer")
    with pytest.raises(InvalidInput, match="both"):
        memory.resolve(home.id, "neither")
    for pair, keep in ((seats, "both"), (jazz, "older"), (home, "newer")):
        memory.resolve(pair.id, keep)
    assistant.upkeep()
    assert memory.review() == [] and {seats.older, seats.newer, jazz.older, home.newer} <= set(memory.list())
    assert [each.text for each in memory.history(home.newer.id)] == ["Lives in Lisbon"]
    assert [each.text for each in memory.history(jazz.older.id)] == ["Does not like jazz"]
    with pytest.raises(NotFound):
        memory.resolve(home.id, "older")


def test_a_pair_goes_with_a_forgotten_memory(assistant):
    memory = assistant.user("sam").memory
    memory.forget(memory.review()[0].newer.id)
    assert len(memory.review()) == 2
