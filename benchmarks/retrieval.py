"""What the handbook and XQuAD benchmarks share: their data, the systems compared, and the count of hits."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from langgraph.store.memory import InMemoryStore

from benchmarks.common import SameEmbedder, data_path, fresh_assistant, print_table, seconds
from keepwell import Assistant
from keepwell.records import Passage

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MAX_CHARACTERS = 8000
Search = Callable[[str], list[Passage]]


@dataclass(frozen=True)
class Question:
    text: str
    answers: list[str]
    # The file that must hold the answer, if it matters.
    file: str | None = None

    def is_answered_by(self, passage: Passage) -> bool:
        right_file = self.file in (None, Path(passage.source).name)
        return right_file and any(_bare(answer) in _bare(passage.text) for answer in self.answers)


def _bare(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def handbook_questions(data: Path) -> list[Question]:
    lines = data_path(data, "handbook/questions.jsonl").read_text("utf-8").splitlines()
    return [Question(item["question"], item["answer_phrases"]) for item in map(json.loads, lines)]


def _articles(data: Path) -> list[dict]:
    return json.loads(data_path(data, "xquad/xquad.en.json").read_bytes())["data"]


def xquad_questions(data: Path) -> list[Question]:
    return [
        Question(item["question"], [answer["text"] for answer in item["answers"]], f"{number}.txt")
        for number, article in enumerate(_articles(data))
        for paragraph in article["paragraphs"]
        for item in paragraph["qas"]
    ]


@contextmanager
def xquad_folder(data: Path) -> Iterator[Path]:
    """One file an article, with its title as the first line."""
    with tempfile.TemporaryDirectory() as folder:
        for number, article in enumerate(_articles(data)):
            lines = [article["title"].replace("_", " "), *(each["context"] for each in article["paragraphs"])]
            Path(folder, f"{number}.txt").write_text("\n\n".join(lines), "utf-8")
        yield Path(folder)


def langgraph_store(folder: Path) -> Search:
    """As its tutorials wire it: pieces of 1,000 characters that overlap by 200, found by cosine alone."""
    store = InMemoryStore(index={"embed": SameEmbedder(), "dims": 384, "fields": ["text"]})
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        text = file.read_text("utf-8")
        for start in range(0, len(text), 800):
            store.put(("docs",), f"{file}:{start}", {"text": text[start : start + 1000], "source": str(file)})
    return lambda query: [
        Passage(title="", **hit.value) for hit in store.search(("docs",), query=query, limit=5)
    ]


def systems(folder: Path, reranker: bool) -> Iterator[tuple[str, Search]]:
    with fresh_assistant() as assistant:
        taken, again = (seconds(lambda: assistant.docs.add(folder)) for _ in range(2))
        sizes = [document.passages for document in assistant.docs.list()]
        print(f"{len(sizes)} files, {sum(sizes)} passages: added in {taken:.1f} s, again in {again:.2f} s\n")
        yield "Keepwell", assistant.docs.search
        variants = {
            "with reciprocal rank fusion": {"search": {"fusion": "rrf"}},
            'with `embedder="none"`': {"embedder": "none"},
            **({"with the reranker": {"search": {"reranker": RERANKER}}} if reranker else {}),
        }
        for name, settings in variants.items():
            with Assistant(home=assistant.settings.home, model="demo", **settings) as variant:
                yield f"Keepwell {name}", variant.docs.search
    yield "LangGraph `InMemoryStore`", langgraph_store(folder)


def compare(folder: Path, covered: Sequence[Question], uncovered: Sequence[Question], reranker: bool) -> None:
    rows = []
    for name, search in systems(folder, reranker):
        results: list[list[Passage]] = []
        search(covered[0].text)  # Loads the models.
        taken = seconds(lambda: results.extend(search(each.text) for each in covered))  # noqa: B023
        if any(sum(len(passage.text) for passage in found) > MAX_CHARACTERS for found in results):
            raise SystemExit(f"{name} returned over {MAX_CHARACTERS:,} characters for one question.")
        pairs = list(zip(covered, results, strict=True))
        hits = [sum(any(map(each.is_answered_by, found[:k])) for each, found in pairs) for k in (1, 3, 5)]
        shares = [_share(count, len(covered)) for count in (*hits, sum(not found for found in results))]
        # The reranker only reorders, so its "no match" is the first row's.
        rightly = "as without" if "reranker" in name else _no_matches(search, uncovered)
        rows.append([name, *shares, rightly, f"{1000 * taken / len(covered):,.0f}"])
    header = ["Top 1", "Top 3", "Top 5", 'Wrong "no match"', 'Right "no match"', "ms a query"]
    print_table([f"{len(covered)} questions, and {len(uncovered)} not covered", *header], rows)


def _no_matches(search: Search, questions: Sequence[Question]) -> str:
    return _share(sum(not search(each.text) for each in questions), len(questions))


def _share(count: int, total: int) -> str:
    return f"{count} ({count / total:.1%})" if total > 100 else str(count)
