import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.errors import InvalidInput
from keepwell.memory.io.reading import read_rows


def read(text, name):
    """Each row as its line with its fact, or with None if it is refused."""
    return [
        (row.line, None if row.problem else ": ".join(filter(None, map(row.record.get, ("key", "text")))))
        for row in read_rows(text, name)
        if not row.skipped
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", '[\n{"text": "Rows"},\n"Sings",\n7]', [(2, "Rows"), (3, "Sings"), (4, None)]),
        ("a.json", '{"user": "sam",\n"memories": [\n{"text": "Rows"}], "threads": []}', [(3, "Rows")]),
        ("a.json", '{"results": [{"memory": "Rows", "hash": "1"}]}', [(1, "Rows")]),
        (
            "a.json",
            '{"style": "short",\n"v": 1.10,\n"ok": true}',
            [(1, "style: short"), (2, "v: 1.10"), (3, "ok: true")],
        ),
        ("a.json", '{"note": "Rows", "city": "Leeds"}', [(1, "note: Rows"), (1, "city: Leeds")]),
        (
            "a.json",
            '{"home": {"city": "Leeds"}, "pets": ["cat", "dog"]}',
            [(1, "home.city: Leeds"), (1, "pets: cat, dog")],
        ),
        ("a.json", '{"style": {"value": "short", "updated_at": "2031-04-30"}}', [(1, "style: short")]),
        ("a.json", '{"text": "Rows"}\n{"text": "Sings"}', [(1, "Rows"), (2, "Sings")]),
        ("a.json", '```json\n["Rows"]\n```\n', [(2, "Rows")]),
        ("a.json", "[]", []),
        ("a.jsonl", '{"text": "Rows"}\n\n{oops\n{"Fact": "Sings"},', [(1, "Rows"), (3, None), (4, "Sings")]),
        ("a.jsonl", '{"text": "One\u2028two"}\n{"text": ""}', [(1, "One\u2028two"), (2, None)]),
        (
            "a.csv",
            'key,text\nstyle,short\n,"Two\nlines"\n,Rows',
            [(2, "style: short"), (3, "Two\nlines"), (5, "Rows")],
        ),
        ("a.csv", "My memories\n\n Key ; Value \nstyle;short, please\n;;\n", [(4, "style: short, please")]),
        ("a.csv", "sep=;\nkey;text\n;Rows\nkey;text\n;Sings", [(3, "Rows"), (5, "Sings")]),
        ("a.csv", "text,notes\nRows,checked\n,unsure", [(2, "Rows"), (3, None)]),
        ("a.csv", "key,text\n,Likes plums, pears", [(2, None)]),
        ("a.csv", "text\nLikes plums, pears\nRows", [(2, "Likes plums, pears"), (3, "Rows")]),
        (
            "a.csv",
            'Rows\n"Likes plums, pears"\nSings',
            [(1, "Rows"), (2, "Likes plums, pears"), (3, "Sings")],
        ),
        ("a.csv", "sep=;\nRows", [(2, "Rows")]),
        ("a.md", "- 1990. Born\n- # 1 fan\n\t* Swims", [(1, "1990. Born"), (2, "# 1 fan"), (3, "Swims")]),
        ("a.md", "| Key | Value |\n|---|---|\n| style | a | b |", [(3, None)]),
        ("a.txt", "key\ttext\nstyle\tshort", [(2, "style: short")]),
        (
            "a.txt",
            "Rows\n\nLikes\xa0plums, pears\nsings",
            [(1, "Rows"), (3, "Likes plums, pears"), (4, "sings")],
        ),
        (
            "a.md",
            "# Me\nSome facts.\n\n* Rows\n2) Sings\n•\tSwims\n- [x] Skis",
            [(4, "Rows"), (5, "Sings"), (6, "Swims"), (7, "Skis")],
        ),
        ("a.md", "---\ntitle: Me\n---\n<!-- - old -->\n- Likes\n  plums\n-\n***", [(5, "Likes plums")]),
        ("a.md", "- **Name:** Sam\n- answer_style: short", [(1, "Name: Sam"), (2, "answer_style: short")]),
        (
            "a.md",
            "- Allergies:\n  - Peanuts\n- Rows\n  - On Sundays",
            [(2, "Allergies: Peanuts"), (4, "Rows: On Sundays")],
        ),
        (
            "a.md",
            "## Allergies\n- Peanuts\n## Food\n- Likes plums",
            [(2, "Allergies: Peanuts"), (4, "Likes plums")],
        ),
        ("a.md", "| Key | Value |\n|---|---|\n| style | a \\| b |", [(3, "style: a | b")]),
    ],
)
def test_a_file_is_read_as_it_was_meant(name, text, expected):
    assert read(text, name) == expected


def test_a_label_used_twice_is_no_key_so_neither_fact_is_superseded():
    rows = read_rows("- allergy: peanuts\n- allergy: eggs", "a.md")
    assert [row.record for row in rows] == [{"text": "allergy: peanuts"}, {"text": "allergy: eggs"}]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2031-04-30", "2031-04-30"),
        ("30/04/2031", "2031-04-30"),
        ("4/30/31 5:05 PM", "2031-04-30T17:05:00"),
        ("03.04.2031", "2031-04-03"),
        ("3 April 2031", "2031-04-03"),
        ("Apr 3rd, 2031", "2031-04-03"),
        ("never", None),
    ],
)
def test_a_date_with_one_meaning_is_read(written, meant):
    [row] = read_rows(f'Text,Pinned,Expires\nRows,YES,"{written}"', "a.csv")
    assert (row.record["pinned"], row.record.get("expires_at")) == (True, meant)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(",03/04/2031", "day or its month first"), (",soon", "not a date"), ("maybe,", "yes nor no")],
)
def test_a_value_in_doubt_refuses_its_row(cells, cause):
    [row] = read_rows(f"text,pinned,expires\nRows,{cells}", "a.csv")
    assert cause in row.problem


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{\n"a": "b",\n}', "line 3, column 1 is not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv", "style,short\ncity,Leeds", "no column is named text"),
        ("a.csv", 'key,text\n,"Rows\n,Sings\n', "line 2 has a quote that is never closed"),
        ("a.csv", "text,text\na,b", "names the column text twice"),
        ("a.yaml", "a: b", "Save it as JSON"),
        ("a.md", " \n", "it is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_in_doubt_is_refused_whole(name, text, cause):
    with pytest.raises(InvalidInput, match=f"Cannot import {name}: .*{cause}"):
        read_rows(text, name)


facts = st.lists(
    st.text("ab é,;|\t\"'\n#-", min_size=1).map(lambda text: f"x{text}x"), min_size=1, max_size=5
)


@given(facts, st.sampled_from(",;\t"))
def test_any_text_survives_csv_and_json(texts, delimiter):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter, lineterminator="\n").writerows(
        [("key", "text"), *(("", t) for t in texts)]
    )
    for name, text in (("a.csv", table.getvalue()), ("a.json", json.dumps(texts, indent=1))):
        assert [fact for _, fact in read(text, name)] == texts


@given(
    st.lists(st.sampled_from([*'{}[]",:;|#-*\n `', "text", "key", "1", "memories", "null"])).map("".join),
    st.sampled_from(["a.json", "a.jsonl", "a.csv", "a.md", "a"]),
)
def test_any_file_gives_rows_or_one_line_of_error(text, name):
    try:
        rows = read_rows(text, name)
    except InvalidInput as error:
        assert "\n" not in str(error)
    else:
        assert all(row.problem or row.record["text"] for row in rows)
