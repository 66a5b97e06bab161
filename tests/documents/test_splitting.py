import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.documents.content import Content
from keepwell.documents.splitting import PASSAGE_CHARACTERS, body_of, measure_for, split
from keepwell.search.embedders.loading import load_embedder
from keepwell.settings import DEFAULT_EMBEDDER
from tests.support.documents import parse, passages

WORDS = st.sampled_from(["leave ", "Ten days. ", "\n", "假期", "。", "x" * 900, "| ", "é ", "# "])
TEXTS = st.lists(st.tuples(WORDS, st.integers(1, 40)), max_size=8).map(
    lambda runs: "".join(word * times for word, times in runs)
)


def squeezed(texts):
    return "".join("".join(texts).split())


@given(st.lists(st.tuples(TEXTS, TEXTS), max_size=4))
def test_every_character_lands_in_one_passage_that_fits(sections):
    content = Content()
    for heading, text in sections:
        content.heading(2, heading)
        content.paragraph(text)
    pieces = list(split(content, measure_for(lambda text: len(text.split()), 60)))
    assert squeezed(piece.body for piece in pieces) == squeezed(block.text for block in content.blocks)
    for piece in pieces:
        assert len(piece.embedded) <= PASSAGE_CHARACTERS and len(piece.embedded.split()) <= 60
        assert body_of(piece.stored) == piece.body


@pytest.mark.parametrize("text", ["Code QX-77/b9 applies. " * 200, "每年有二十五天带薪年假" * 200])
def test_passages_fit_the_real_embedder(text):
    embedder = load_embedder(DEFAULT_EMBEDDER)
    content = parse("a.md", f"# {text[:190]}\n## {text[1:190]}\n{text}")
    pieces = split(content, measure_for(embedder.count_tokens, embedder.window))
    assert (
        embedder.window / 2 < max(embedder.count_tokens(each.embedded) for each in pieces) <= embedder.window
    )


def test_long_text_is_cut_between_sentences_into_even_passages():
    found = [text for _, text in passages("a.txt", "This sentence runs\nover two lines. " * 46)]
    assert len(found) == 2 and all(text.endswith("lines.") and len(text) > 700 for text in found)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.csv", "City,Limit\n" + "".join(f"Town {n},{n}\n" for n in range(400))),
        ("a.md", "City|Limit\n-|-\n" + "".join(f"Town {n}|{n}\n" for n in range(400))),
    ],
    ids=["csv", "markdown"],
)
def test_every_passage_of_a_table_has_its_header_and_whole_rows(name, table):
    found = [text.split("\n") for _, text in passages(name, table)]
    assert len(found) > 3 and {lines[0] for lines in found} == {"City | Limit"}
    assert [row for lines in found for row in lines[1:]] == [f"Town {n} | {n}" for n in range(400)]


def test_a_header_too_wide_to_repeat_names_each_cell():
    table = ",".join(f"Column {n}" for n in range(150)) + "\n" + ",".join(map(str, range(150)))
    lines = [line for _, text in passages("a.csv", table) for line in text.split("\n")]
    assert lines == [f"Column {n}: {n}" for n in range(150)]
