from pathlib import Path

import jsonschema
import pytest
import yaml

from keepwell import InvalidInput
from keepwell.evals import load_cases
from keepwell.evals.cases import json_schema

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = "- name: a\n  steps:\n    - say: hi\n      expect:\n"
CLEAN = HEAD + "        contains: café\n"


def expecting(*lines):
    return HEAD + "".join(f"        {line}\n" for line in lines)


@pytest.mark.parametrize(
    "typed", ["240", "no", "NO", "on", "true", "null", "1.10", "007", "0x1F", "12:30", "2030-03-04", "1,000"]
)
def test_text_stays_as_typed(case_file, typed):
    [case] = load_cases(case_file(expecting(f"contains: {typed}")))
    assert case.steps[0].expect.contains == [typed]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("  ", "\xa0\xa0").encode(),
        CLEAN.replace("café", "“café”").encode(),
        CLEAN.replace("café", "[café]  # a comment").encode(),
        f"---\n{CLEAN}---\n".encode(),
        f"```yaml\n{CLEAN}```\n".encode(),
        "name: a\nsteps: {say: hi, expect: {contains: café}}".encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(case_file, saved):
    assert load_cases(case_file(saved))[0].model_dump() == load_cases(case_file(CLEAN))[0].model_dump()


def test_arguments_keep_numbers_and_booleans_but_not_yaml_s_guesses(case_file):
    [case] = load_cases(
        case_file(expecting("tools: {name: t, args: {a: 2, b: true, c: NO, d: 007, e: '2'}}"))
    )
    assert case.steps[0].expect.tools[0].args == {"a": 2, "b": True, "c": "NO", "d": "007", "e": "2"}


def test_anchors_and_merges_work(case_file):
    text = """
    - name: a
      needs_model: yes
      steps: [{say: hi, expect: &calm {contains: sorry, max_steps: 1}}]
    - name: b
      steps: [{say: hi, expect: {<<: *calm, max_steps: 2}}]
    """
    first, second = load_cases(case_file(text))
    assert first.needs_model
    assert (second.steps[0].expect.contains, second.steps[0].expect.max_steps) == (["sorry"], 2)


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        (expecting("contians: x"), 5, "'contians' is not a known key. Did you mean 'contains'?"),
        (expecting("tools: [{nmae: x}]"), 5, "Did you mean 'name'?"),
        (CLEAN.replace("steps", "step"), 2, "Did you mean 'steps'?"),
        (CLEAN + CLEAN.replace("name: a", "name: b").replace("say", "sya"), 8, "Did you mean 'say'?"),
        (expecting("contains: x", "contains: y"), 6, "'contains' is given twice"),
        (HEAD + "      contains: x\n", 5, "Indent it under expect"),
        (HEAD, 4, "'expect' has no value"),
        (expecting("contains:"), 5, "has no value"),
        (expecting("contains: ''"), 5, "is empty"),
        (expecting("not_contains: []"), 5, "too few items"),
        (expecting("order: [a]"), 5, "too few items"),
        (expecting("contains:", "  - a", "  - Note: b"), 7, "must be text"),
        (expecting("contains: order #12"), 5, "Put the whole text in quotes"),
        (expecting("{contains: 1,000}"), 5, "text with a comma in quotes"),
        (expecting("matches: (a"), 5, "not a regular expression"),
        (expecting(r'matches: "\d"'), 5, "single quotes"),
        (expecting("contains: 'a", "tools: []"), 5, "not valid YAML"),
        (expecting("max_steps: few"), 5, "'max_steps' should be a valid integer"),
        (expecting("python: is_polite"), 5, "checks.py:is_polite"),
        (expecting("python: absent.py:f"), 5, "there is no absent.py"),
        (expecting("contains: a\x07"), 5, "control character"),
        (CLEAN.replace("  steps", "\tsteps"), 2, "not tabs"),
        (CLEAN.replace("say: hi", "say: Note: hi"), 3, "in quotes"),
        (CLEAN.replace("say: hi", "decide: maybe"), 3, "'approve' or 'reject'"),
        (CLEAN.replace("say: hi", "user: sam"), 3, "exactly one of say, decide and run"),
        (CLEAN + "      reason: late\n", 6, "goes only with decide: reject"),
        (CLEAN + "      thread: new.\n", 6, "Write new, or another name"),
        (CLEAN + "  given: {documents: absent}\n", 6, "there is no absent"),
        (CLEAN + "  given: {users: {mee: {groups: hr}}}\n", 6, "who takes no step. Did you mean 'me'?"),
        (CLEAN + CLEAN, 6, "another case is named 'a'"),
        ("- name: a\n  steps: [{say: hi, expect: {}}]\n", 1, "has no check"),
        ("- just words\n", 1, "must hold keys and values"),
    ],
)
def test_a_mistake_gets_one_line_with_its_place_and_its_fix(case_file, text, line, advice):
    file = case_file(text)
    with pytest.raises(InvalidInput) as raised:
        load_cases(file)
    assert str(raised.value).startswith(f"{file}:{line}: ")
    assert advice in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "There is no case"),
        ("# later\n[]", "There is no case"),
        ("&a [*a]", "alias holds itself"),
        ("[" * 5000, "nests too deeply"),
        ("- &a0 [x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "200,000 values"),
        ("#" * 2**21, "limit of 1 MB"),
    ],
    ids=["empty", "no items", "circular", "deep", "aliases", "large"],
)
def test_a_file_with_nothing_or_too_much_is_refused(case_file, text, advice):
    with pytest.raises(InvalidInput, match=advice):
        load_cases(case_file(text))


def test_a_folder_gives_each_yaml_file_once(case_file, tmp_path):
    named = case_file(CLEAN, "a.yaml")
    case_file(CLEAN.replace("name: a", "name: b"), "more/B.YML")
    case_file("jobs: {}", ".github/ci.yml")
    assert [case.name for case in load_cases(tmp_path, named.name)] == ["a", "b"]


def test_the_schema_accepts_the_shipped_cases_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.check_schema(validator.schema)
    files = list(EXAMPLES.glob("*/evals/*.yaml"))
    assert files
    for file in files:
        validator.validate(yaml.safe_load(file.read_text(encoding="utf-8")))
    assert not validator.is_valid(yaml.safe_load(expecting("contians: x")))
    assert not validator.is_valid(yaml.safe_load(expecting("tools: [{nmae: x}]")))
