"""A change of embedder never gives a false success."""

import pytest
from sqlalchemy import select, update

from keepwell import ConfigError, ModelError
from keepwell.storage import schema
from tests.support.embeddings import WordEmbeddings

FACTS = ["Grows ferns", "Plays the cello", "Rides the tram"]


def fill(assistant, tmp_path):
    user = assistant.user("sam")
    user.memory.load([{"text": text} for text in FACTS])
    user.threads.load([{"role": "user", "content": "I bought a cello"}], thread="music")
    user.threads.search("cello")
    (tmp_path / "cello.md").write_text("# Cello\n\nTune the cello weekly.")
    assistant.docs.add(tmp_path / "cello.md")
    assistant.close()


def vectors(assistant, table):
    with assistant._db.read() as connection:
        return connection.scalars(select(table.c.vector).order_by(table.c.number)).all()


def assert_searchable(assistant):
    matches = assistant._indexes.match("memories", "sam", "Plays the cello")
    assert matches.cosine.max() == pytest.approx(1, abs=0.01)
    assert assistant.user("sam").memory.search("cello")[0].text == "Plays the cello"
    assert assistant.user("sam").threads.search("cello")[0].thread == "music"
    assert assistant.docs.search("tune the cello")[0].title == "Cello"


@pytest.mark.parametrize("change", [{"size": 32}, {"model": "other"}, {"salt": "new weights"}], ids=str)
def test_another_embedder_stops_until_reindexed(open_on_both, tmp_path, change):
    fill(open_on_both(embedder=WordEmbeddings()), tmp_path)
    changed = open_on_both(embedder=WordEmbeddings(**change))
    user = changed.user("sam")
    for use in (user.memory.search, user.memory.save, user.threads.search, changed.docs.search, user.send):
        with pytest.raises(ConfigError, match="keepwell db reindex"):
            use("Hello")
    steps = []
    assert (
        changed.reindex(lambda done, total: steps.append((done, total))) == steps[-1][0] == steps[-1][1] >= 5
    )
    assert_searchable(changed)
    assert changed.reindex() == 0


def test_a_process_left_running_on_the_old_embedder_stops_too(open_on_both):
    old = open_on_both(embedder=WordEmbeddings()).user("sam").memory
    old.save("Grows ferns")
    old.search("ferns")
    open_on_both(embedder=WordEmbeddings(salt="new")).reindex()
    for use in (old.search, old.save):
        with pytest.raises(ConfigError, match="keepwell db reindex"):
            use("moss")


def test_from_no_embedder_to_one_and_back(open_on_both, tmp_path):
    fill(open_on_both(), tmp_path)
    embedded = open_on_both(embedder=WordEmbeddings())
    assert_searchable(embedded)

    plain = open_on_both()
    plain.user("sam").memory.save("Keeps bees")
    assert plain.user("sam").memory.search("cello")[0].text == "Plays the cello"
    assert embedded.user("sam").memory.search("keeps bees")[0].text == "Keeps bees"
    assert None not in vectors(embedded, schema.memories)

    assert plain.reindex() == 7  # One is the sentence that mentions index.
    assert set(vectors(plain, schema.memories)) == {None}
    assert_searchable(open_on_both(embedder=WordEmbeddings(size=32)))


def test_embedding_much_that_was_saved_without_shows_progress(open_assistant, capsys):
    open_assistant().user("sam").memory.load([{"text": f"Fact {number}"} for number in range(600)])
    assert len(open_assistant(embedder=WordEmbeddings()).user("sam").memory.search("fact")) == 5
    assert "600 of 600" in capsys.readouterr().err


def test_an_interrupted_reindex_leaves_no_old_vector_in_use(open_on_both, tmp_path):
    fill(open_on_both(embedder=WordEmbeddings()), tmp_path)

    def fail(texts):
        if FACTS[0] in texts:
            raise ConnectionError

    with pytest.raises(ModelError):
        open_on_both(embedder=WordEmbeddings(salt="new", before=fail)).reindex()
    assert_searchable(open_on_both(embedder=WordEmbeddings(salt="new")))


def test_reindex_writes_no_vector_for_what_was_forgotten_meanwhile(open_on_both):
    other = open_on_both()
    user = other.user("sam")
    kayak = user.memory.save("Owns a kayak")
    user.threads.load([{"role": "user", "content": "I own a kayak."}])
    user.threads.search("kayak")
    other.close()

    def forget(texts):
        if "I own a kayak." in texts:
            with open_on_both() as meanwhile:
                meanwhile.user("sam").memory.forget(kayak.id)

    assistant = open_on_both(embedder=WordEmbeddings(before=forget))
    assistant.reindex()
    assert vectors(assistant, schema.memories) == []
    assert vectors(assistant, schema.messages) == [None]


@pytest.mark.parametrize("foreign", [b"abc", bytes(20)], ids=["odd length", "even length"])
def test_a_vector_that_is_not_ours_is_made_again(open_assistant, tmp_path, foreign):
    fill(open_assistant(embedder=WordEmbeddings()), tmp_path)
    assistant = open_assistant(embedder=WordEmbeddings())
    with assistant._db.write() as connection:
        connection.execute(update(schema.memories).values(vector=foreign))
    assert_searchable(assistant)
