"""What indexing embeds, and when."""

import pytest

from keepwell import pacing
from keepwell.testing import ScriptedModel
from tests.support.checks import eventually
from tests.support.embeddings import WordEmbeddings


class Counting(WordEmbeddings):
    def __init__(self):
        super().__init__()
        self.batches = []

    def embed_documents(self, texts):
        self.batches.append(texts)
        return super().embed_documents(texts)


@pytest.fixture
def embedder():
    return Counting()


@pytest.fixture
def assistant(open_assistant, embedder):
    """With no background work."""
    assistant = open_assistant(model=ScriptedModel(lambda _: "Fine. " * 100 + "Quokka."), embedder=embedder)
    assistant._upkeep.close()
    assistant._indexes.check()
    embedder.batches.clear()
    return assistant


def test_a_turn_indexes_only_what_it_cannot_see(assistant, embedder):
    sam = assistant.user("sam")
    sam.send("I keep bees.", thread="t")
    sam.send("I sell honey.", thread="t")
    assert not any("I sell honey." in batch and "I keep bees." in batch for batch in embedder.batches)
    assert assistant._conversations.indexer.users_behind() == ["sam"]
    assert "I keep bees." in [each.text for each in sam.send("Do I keep bees?", thread="other").mentions]


def test_users_turns_are_embedded_together_and_of_a_reply_only_its_opening(assistant, embedder):
    for name in ("sam", "ana"):
        assistant.user(name).send(f"Hello from {name}")
    assistant.user("ben").threads.load([{"role": "user", "content": f"Line {at}"} for at in range(20)])
    embedder.batches.clear()
    assert assistant._conversations.indexer.index_together(["sam", "ben", "ana"]) == ["ben"]
    assert embedder.batches == [["Hello from sam", "Fine. " * 50, "Hello from ana"]]
    assert assistant.user("ana").threads.search("quokka")[0].text.endswith("Quokka.")
    assert {each.text for each in assistant.user("sam").threads.search("hello")} >= {"Hello from sam"}


def test_a_saturated_process_puts_indexing_off_and_catches_up_unasked(open_assistant, embedder, monkeypatch):
    assistant = open_assistant(model=ScriptedModel(lambda _: "Quokka."), embedder=embedder)
    indexer, sam, saturated, rounds = assistant._conversations.indexer, assistant.user("sam"), [True], []
    sam.send("Hello", thread="first")
    eventually(lambda: not indexer.users_behind())
    monkeypatch.setattr(pacing, "is_saturated", lambda: rounds.append(1) or saturated[0])
    sam.send("I keep bees.", thread="t")
    eventually(lambda: len(rounds) > 1)
    assert indexer.users_behind() == ["sam"]
    assert "I keep bees." in [each.text for each in sam.send("Do I keep bees?", thread="other").mentions]
    rounds.clear()
    eventually(lambda: len(rounds) > 1)
    assert indexer.users_behind() == ["sam"]
    saturated[0] = False
    eventually(lambda: not indexer.users_behind())
