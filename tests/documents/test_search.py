import zlib

import numpy as np
import pytest
from langchain_core.embeddings import Embeddings

from keepwell import Assistant, InvalidInput, ModelError
from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.testing import ScriptedModel, call
from tests.support.documents import SAMPLES, write

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
NOT_COVERED = ["What is the capital of Peru?", "How do I bake sourdough bread?", "Who painted the Mona Lisa?"]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    with Assistant(home=tmp_path_factory.mktemp("home"), model="demo") as assistant:
        assistant.docs.add(SAMPLES)
        yield assistant


@pytest.mark.parametrize("fusion", ["scores", "rrf"])
def test_passages_are_found_by_meaning_and_by_exact_words(samples, open_assistant, fusion):
    docs = open_assistant(
        home=samples.settings.home, embedder=DEFAULT_EMBEDDER, search={"fusion": fusion}
    ).docs
    for question, section in {
        "How long until I get my money back?": "When the money arrives",
        "maternity": "Parental leave",
        "Someone took my computer on the bus": "A lost or stolen laptop",
        "What is the mileage rate?": "Spending limits",
        "4100": "The help desk",
    }.items():
        assert section in [passage.section for passage in docs.search(question, limit=2)], question


@pytest.mark.parametrize("embedder", [DEFAULT_EMBEDDER, "none"])
def test_what_is_not_covered_has_no_match(samples, open_assistant, embedder):
    docs = open_assistant(home=samples.settings.home, embedder=embedder).docs
    assert [docs.search(question) for question in NOT_COVERED] == [[], [], []]
    assert "5 days" in docs.search("How many leave days can I carry over?")[0].text


def test_unrelated_passages_do_not_follow_a_good_one(samples):
    assert {passage.title for passage in samples.docs.search("Are gift cards refundable?")} == {
        "Refund policy"
    }


@pytest.mark.parametrize("embedder", [DEFAULT_EMBEDDER, "none"])
def test_a_library_of_one_short_document(open_assistant, tmp_path, embedder):
    docs = open_assistant(embedder=embedder).docs
    docs.add(write(tmp_path / "one", {"notes.txt": "Visitors park in bay 4."}))
    assert docs.search("Hello, my aunt is driving over tomorrow to see the office. Where should she park?")
    assert not docs.search("Who painted the Mona Lisa?")


class Rescaled(Embeddings):
    """Knows that a car is a vehicle. `common` moves all its cosines, as they differ between real models."""

    def __init__(self, common, noise):
        self.common, self.noise = common, noise

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        own = np.random.default_rng(zlib.crc32(text.encode())).normal(size=4000) * self.noise / 4000**0.5
        return [self.common, float("car" in text.split() or "Vehicles" in text), *own]


@pytest.mark.parametrize("embedder", [Rescaled(0, 2.5), Rescaled(5, 1)], ids=["low", "high"])
def test_an_unknown_embedder_is_judged_on_its_own_scale(open_assistant, tmp_path, embedder):
    docs = open_assistant(embedder=embedder).docs
    docs.add(write(tmp_path / "two", {"a.txt": "Vehicles go in bay 4.", "b.txt": "Lunch is at noon."}))
    assert docs.search("my car")[0].text == "Vehicles go in bay 4."
    assert sum(not docs.search(f"unrelated{n}") for n in range(20)) >= 10


def test_reading_only_the_contenders_gives_the_order_of_reading_all(open_assistant, tmp_path, monkeypatch):
    random, words = np.random.default_rng(0), ["fern", "moss", "reed", "sedge", "rush", "ivy", "holly", "yew"]

    def page(repeats):
        texts = [" ".join(random.choice(words, random.integers(2, 9))) for _ in range(6)] * repeats
        return "".join(f"{'#' * (2 + at % 3)} Part\n{text}\n" for at, text in enumerate(texts))

    docs = open_assistant(embedder=Rescaled(5, 1)).docs
    docs.add(write(tmp_path / "many", {f"{number}.md": page(1 + (number < 2)) for number in range(12)}))
    asked = [(" ".join(random.choice(words, 3)), limit) for limit in (1, 3, 8) for _ in range(15)]
    found = [docs.search(*each) for each in asked]
    monkeypatch.setattr("keepwell.documents.ranking._contenders", lambda scores, _: len(scores))
    assert all(found) and found == [docs.search(*each) for each in asked]


def test_keywords_and_outer_headings_find_a_passage_but_are_not_in_it(open_on_both, tmp_path):
    page = "---\nkeywords: [pto]\n---\n## France\n### Days\n30.\n## Norway\n### Days\n25.\n"
    docs = open_on_both().docs
    docs.add(write(tmp_path / "one", {"leave.md": page}))
    best = docs.search("PTO in France")[0]
    assert (best.title, best.section, best.text) == ("leave", "France > Days", "30.")


def test_documents_added_without_an_embedder_are_cut_again_for_one(open_on_both, tmp_path):
    folder = write(tmp_path / "one", {"a.txt": "QX-7/b9, " * 150 + "Visitors park in bay 4."})
    open_on_both().docs.add(folder)
    docs = open_on_both(embedder=DEFAULT_EMBEDDER).docs
    assert docs.add(folder).changed and "bay 4" in docs.search("Where do guests leave their cars?")[0].text


@pytest.mark.parametrize("arguments", [(" ",), (None,), ("leave", 0), ("leave", "5"), ("leave", 5, "hr")])
def test_bad_arguments_are_refused(samples, arguments):
    with pytest.raises(InvalidInput):
        samples.docs.search(*arguments)


def test_a_reply_lists_only_what_its_turn_retrieved_for_that_user(open_on_both, tmp_path):
    queries = ["salary", "salary", "zebra", "salary"]
    first, second, third, fourth = (call("search_docs", query=query) for query in queries)
    assistant = open_on_both(model=ScriptedModel([first, second, "Found.", third, "No.", fourth, "No."]))
    assistant.docs.add(write(tmp_path / "hr", {"pay.md": "# Pay\n## Bands\nSalary bands."}), groups=["hr"])
    ana = assistant.user("ana", groups=["hr"])

    reply = ana.send("Salary?", thread="t")
    assert reply.tool_calls[0].result == "[1] Pay > Bands (pay.md)\nSalary bands."
    assert [passage.text for passage in reply.sources] == ["Salary bands."]
    for reply in (ana.send("Zebra?", thread="t"), assistant.user("sam").send("Salary?")):
        assert reply.sources == [] and reply.tool_calls[0].result.startswith("No match")


def test_a_reranker_that_cannot_be_loaded_gets_one_line(samples, open_assistant, tmp_path):
    docs = open_assistant(home=samples.settings.home, search={"reranker": str(tmp_path)}).docs
    with pytest.raises(ModelError, match=r"leave search\.reranker out"):
        docs.search("leave")


@pytest.mark.slow
def test_the_reranker_puts_the_answer_before_a_passage_that_only_repeats_the_words(open_assistant, tmp_path):
    pages = {
        "a.txt": "Office opening, office closing: ask what time the office will open at the office party.",
        "b.txt": "The office opens at 8 am on weekdays, when the guard unlocks both doors of the building.",
    }
    plain = open_assistant().docs
    plain.add(write(tmp_path / "two", pages))
    question = "What time does the office open?"
    assert "8 am" not in plain.search(question)[0].text
    assert "8 am" in open_assistant(search={"reranker": RERANKER}).docs.search(question)[0].text
