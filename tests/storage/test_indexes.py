"""The cache of indexes. A second `Indexes` or assistant shares only the database, as a process would."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keepwell.settings import SearchSettings
from keepwell.storage.indexes import Indexes
from tests.support.embeddings import WordEmbeddings

FACTS = st.lists(st.sampled_from(["fern", "moss", "clay", "pot", "rain"]), min_size=1, max_size=3).map(
    " ".join
)
STEPS = st.tuples(
    st.sampled_from(["save", "save", "keyed", "replace", "delete", "expire", "load", "erase", "blind"]),
    FACTS,
    st.booleans(),
)


def scores(indexes, owner, query):
    matches = indexes.match("memories", owner, query)
    if matches is None:
        return {}
    columns = (matches.keyword, matches.cosine, matches.columns["expires"])
    found = {int(number): values for number, *values in zip(matches.numbers, *columns, strict=True)}
    assert len(found) == len(matches)
    return found


def test_a_cached_index_always_equals_a_fresh_one(open_on_both):
    writer, blind = open_on_both(embedder=WordEmbeddings()), open_on_both()
    db, embedder = writer._db, writer._indexes.embedder
    cached = Indexes(db, embedder, SearchSettings())

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(st.lists(STEPS, min_size=6, max_size=14))
    def run(steps):
        user = writer.user(uuid4().hex)
        for step, text, look in steps:
            held = user.memory.list()
            if step == "keyed":
                user.memory.save(text, key="plant")
            elif step == "replace" and held:
                user.memory.save(text, replaces=held[0].id)
            elif step == "delete" and held:
                user.memory.forget(held[-1].id)
            elif step == "expire" and held:
                user.memory.save(held[0].text, key=held[0].key, expires="2999-01-01")
            elif step == "load":
                user.memory.load([{"text": f"{text} {number}"} for number in range(3)])
            elif step == "erase":
                user.erase()
            elif step == "blind":
                blind.user(user.id).memory.save(text)
            else:
                user.memory.save(text)
            if look:
                found = scores(cached, user.id, text)
                assert found == scores(Indexes(db, embedder, SearchSettings()), user.id, text)
                assert len(found) == len(user.memory.list())

    run()


def test_a_save_or_a_replacement_reads_only_what_changed(open_on_both):
    assistant = open_on_both(embedder=WordEmbeddings())
    memory = assistant.user("sam").memory
    memory.load([{"text": f"Fact {number}"} for number in range(50)])

    def storage():
        return assistant._indexes.match("memories", "sam", "fern").numbers.base

    before = storage()
    saved = memory.save("Likes ferns")
    assert storage() is before
    memory.save("Likes moss", replaces=saved.id)
    assert memory.search("moss", limit=1)[0].text == "Likes moss"
    assert 52 in before[50:52]


def test_many_replacements_do_not_grow_the_cache(open_assistant):
    assistant = open_assistant()
    memory, sizes = assistant.user("job").memory, []
    for number in range(100):
        memory.save(f"Item {number}", key="last_seen")
        assert [found.text for found in memory.search("item")] == [f"Item {number}"]
        sizes.append(assistant._indexes.cached_bytes)
    assert max(sizes[50:]) < 1.1 * max(sizes[:50])


def test_the_cache_stays_under_its_cap(open_assistant, caplog):
    assistant = open_assistant(embedder=WordEmbeddings(), search={"cache_mb": 0.05})
    sizes = {f"user{number}": 10 for number in range(12)} | {"large": 300}
    for name, size in sizes.items():
        assistant.user(name).memory.load([{"text": f"{name} fact{number}"} for number in range(size)])
    for name in [*sizes, *sizes]:
        assert assistant.user(name).memory.search(f"{name} fact7")[0].text == f"{name} fact7"
        assert 0 < assistant._indexes.cached_bytes <= 0.05 * 2**20
    assert "search.cache_mb" in caplog.text


def test_threads_that_save_and_search_at_once_each_see_their_own_write(open_on_both):
    memory = open_on_both(embedder=WordEmbeddings()).user("sam").memory

    def work(number):
        saved = memory.save(f"Plant{number % 8} has leaf{number}", key=f"plant{number}")
        return saved in memory.search(f"leaf{number}", limit=100)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(48)))
    assert len(memory.search("plant", limit=100)) == 48


@pytest.mark.parametrize("embedder", ["none", WordEmbeddings()], ids=["keywords", "vectors"])
def test_other_users_do_not_change_a_users_scores(open_assistant, embedder):
    assistant = open_assistant(embedder=embedder)
    assistant.user("sam").memory.load([{"text": "Grows ferns"}, {"text": "Grows moss"}])
    before = assistant._indexes.match("memories", "sam", "ferns").fused(0.4).tolist()
    raw = assistant._indexes.match("memories", "sam", "ferns").keyword.tolist()
    assistant.user("lena").memory.load([{"text": f"Ferns {number}"} for number in range(20)])
    after = open_assistant(embedder=embedder)._indexes.match("memories", "sam", "ferns")
    assert (after.fused(0.4).tolist(), after.keyword.tolist()) == (before, raw)


def test_a_large_scope_is_warm_after_start_and_ranks_as_an_exact_one(open_on_both, monkeypatch):
    exact = open_on_both(embedder=WordEmbeddings())
    texts = [f"Plant{number % 7} has leaf{number} and root{number % 11}" for number in range(60)]
    exact.user("sam").memory.load([{"text": text} for text in texts])
    exact.docs.upload("plants.md", "".join(f"## {text}\n{text}.\n" for text in texts).encode())

    def results(assistant):
        return [
            search(text)[0]
            for search in (assistant.user("sam").memory.search, assistant.docs.search)
            for text in texts[:9]
        ]

    expected = results(exact)
    for name in (
        "search.index.QUANTIZE_FROM",
        "storage.indexes._WORTH_WARMING",
        "storage.index_cache._BATCH",
    ):
        monkeypatch.setattr(f"keepwell.{name}", 25)
    started = open_on_both(embedder=WordEmbeddings())
    started.start()
    warm = started.admin.stats()["cache_bytes"]
    assert results(started) == expected
    assert 0 < warm == started.admin.stats()["cache_bytes"] < exact.admin.stats()["cache_bytes"]
