from datetime import timedelta

import pytest
from sqlalchemy import update

from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.storage.schema import memories, now

FACTS = [
    "Is vegetarian",
    "Prefers window seats",
    "Likes jazz",
    "Booking reference is QX7-221",
    "Has two cats",
]


def texts(found):
    return [memory.text for memory in found]


def test_keywords_alone_find_accented_and_unspaced_text(open_on_both):
    memory = open_on_both().user("sam").memory
    for text in ("我周末喜欢爬山", "Je préfère le thé", "Likes the tram"):
        memory.save(text)
    assert texts(memory.search("爬山", limit=1)) == ["我周末喜欢爬山"]
    for query in ("PREFERE", "thé", "THE"):
        assert texts(memory.search(query, limit=1)) == ["Je préfère le thé"]


def test_the_real_embedder_finds_by_meaning_and_by_code(open_assistant):
    assistant = open_assistant(embedder=DEFAULT_EMBEDDER)
    memory = assistant.user("sam").memory
    memory.load([{"text": text} for text in FACTS])
    memory.save("Short", key="answer_style")
    assert texts(memory.search("What should I cook tonight?", limit=1)) == ["Is vegetarian"]
    assert texts(memory.search("QX7", limit=1)) == ["Booking reference is QX7-221"]
    assert texts(memory.search("style of answers", limit=1)) == ["Short"]


@pytest.mark.parametrize("embedder", ["none", DEFAULT_EMBEDDER])
@pytest.mark.parametrize(
    ("new", "close"),
    [
        ("Does not like jazz", ["Likes jazz"]),
        ("Prefers aisle seats", ["Prefers window seats"]),
        ("Cycles to work", ["Takes the tram to work"]),
        ("Speaks Portuguese", []),
    ],
)
def test_similar_gives_only_close_memories(open_assistant, embedder, new, close):
    assistant = open_assistant(embedder=embedder)
    assistant.user("sam").memory.load([{"text": text} for text in [*FACTS, "Takes the tram to work"]])
    assert texts(assistant._memory_search.similar("sam", new, 3)) == close


@pytest.mark.parametrize("query", ["zeppelin", "?!", "%", '" OR *', "a" * 100_000], ids=range(5))
def test_there_is_no_floor_and_any_text_is_a_query(open_assistant, query):
    memory = open_assistant().user("sam").memory
    assert memory.search(query) == []
    memory.load([{"text": text} for text in FACTS])
    assert texts(memory.search(query, limit=50)) == FACTS[::-1]


def test_an_expired_memory_takes_no_place_among_the_best(open_on_both):
    assistant = open_on_both()
    memory = assistant.user("sam").memory
    memory.save("Visits Oslo often")
    trip = memory.save("In Oslo", expires=timedelta(days=1))
    with assistant._db.write() as connection:
        connection.execute(update(memories).where(memories.c.id == trip.id).values(expires_at=now()))
    assert texts(memory.search("Oslo", limit=1)) == ["Visits Oslo often"]
