from datetime import datetime
from math import inf
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.language.dates import find_dates

BERLIN = ZoneInfo("Europe/Berlin")
# A Monday, and the day after the clocks went forward.
NOW = datetime(2025, 3, 31, 0, 30, tzinfo=BERLIN)


def days(question):
    return [
        tuple(
            datetime.fromtimestamp(moment, BERLIN).isoformat()[:19].removesuffix("T00:00:00")
            for moment in period
        )
        for period in find_dates(question, NOW).periods
    ]


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("today", "2025-03-31", "2025-04-01"),
        ("Yesterday", "2025-03-30", "2025-03-31"),
        ("the day before yesterday", "2025-03-29", "2025-03-30"),
        ("three days ago", "2025-03-28", "2025-03-29"),
        ("a few days ago", "2025-03-26", "2025-03-30"),
        ("2 months ago", "2025-01-01", "2025-02-01"),
        ("last week", "2025-03-24", "2025-03-31"),
        ("last weekend", "2025-03-29", "2025-03-31"),
        ("last month", "2025-02-01", "2025-03-01"),
        ("last year", "2024-01-01", "2025-01-01"),
        ("in the past 10 days", "2025-03-21", "2025-04-01"),
        ("in the last week", "2025-03-24", "2025-04-01"),
        ("on Friday", "2025-03-28", "2025-03-29"),
        ("last Monday", "2025-03-24", "2025-03-25"),
        ("last March", "2024-03-01", "2024-04-01"),
        ("last February", "2025-02-01", "2025-03-01"),
        ("in March", "2025-03-01", "2025-04-01"),
        ("in December", "2024-12-01", "2025-01-01"),
        ("in March last year", "2024-03-01", "2024-04-01"),
        ("Sept. 2022", "2022-09-01", "2022-10-01"),
        ("on 8th December, 2023", "2023-12-08", "2023-12-09"),
        ("on May 3, 2023", "2023-05-03", "2023-05-04"),
        ("on the 3rd of May", "2024-05-03", "2024-05-04"),
        ("on 29 February", "2024-02-29", "2024-03-01"),
        ("on 2024-03-10", "2024-03-10", "2024-03-11"),
        ("in 2021", "2021-01-01", "2022-01-01"),
    ],
)
def test_a_named_date_runs_from_local_midnight_to_local_midnight(words, start, end):
    assert days(f"What about the fern {words}?") == [(start, end)]


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("before March 2024", None, (2024, 3, 1)),
        ("until 3 May 2024", None, (2024, 5, 4)),
        ("before 2023", None, (2023, 1, 1)),
        ("since February", (2025, 2, 1), None),
        ("since Friday", (2025, 3, 28), None),
        ("after last March", (2024, 4, 1), None),
        ("the week before 3 May 2024", (2024, 5, 3), (2024, 5, 4)),
    ],
)
def test_before_and_since_leave_one_end_open(words, start, end):
    start = datetime(*start, tzinfo=BERLIN).timestamp() if start else -inf
    end = datetime(*end, tzinfo=BERLIN).timestamp() if end else inf
    assert find_dates(f"The fern {words}?", NOW).periods == [(start, end)]


@pytest.mark.parametrize(
    "question",
    [
        "May I march with June?",
        "This may be wrong",
        "Those 2 may be late",
        "Is it in April's office?",
        "Order 2023 pens",
        "On 2024-13-45",
        "The last day of school",
    ],
)
def test_other_words_are_not_dates(question):
    assert days(question) == []


def test_the_date_is_taken_out_of_the_question():
    assert find_dates("fern yesterday or last week", NOW).rest == "fern or"


@given(st.lists(st.sampled_from("last in 0 31 999 2024 feb may years days ago past of a".split(" "))))  # noqa: SIM905
def test_any_words_give_periods_that_run_forwards(parts):
    assert all(start < end for start, end in find_dates(" ".join(parts), NOW).periods)
