import pytest

from keepwell.documents.formats.pdf.hyphens import Hyphens
from tests.support.documents import PICTURE, page, parse, pdf, rows, texts


def at(x, y, text, size=11):
    return b"BT /F %d Tf %.1f %.1f Td (%s) Tj ET\n" % (size, x, y, text.encode())


def table(*lines, top=760):
    """A cell's lines are drawn before the next cell, as word processors do."""
    drawn = b""
    for cells in lines:
        for column, cell in enumerate(cells):
            drawn += b"".join(at(72 + 120 * column, top - 13 * n, t) for n, t in enumerate(cell.splitlines()))
        top -= 3 + 13 * max(len(cell.splitlines()) for cell in cells)
    return drawn


HEADER = ["Plan", "Dental", "Travel"]


def test_a_table_keeps_its_empty_and_wrapped_cells_in_their_columns():
    drawn = table(HEADER, ["Basic", "Only\nchecks"], ["Frozen"], ["Plus for\nfamilies", "", "Yes"])
    assert rows(
        "a.pdf", pdf(at(72, 775, "These are all of the plans that we offer to our staff.") + drawn)
    ) == [
        ("", "These are all of the plans that we offer to our staff."),
        *(
            ("Plan | Dental | Travel", row)
            for row in ("Basic | Only checks", "Frozen", "Plus for families |  | Yes")
        ),
    ]


@pytest.mark.parametrize("repeated", [[HEADER], []], ids=["repeated", "on the first page only"])
def test_a_table_over_pages_keeps_its_header(repeated):
    body = [[[f"Plan{sheet}{n}", "Yes", str(n)] for n in range(3)] for sheet in "ABC"]
    data = pdf(table(HEADER, *body[0]), *(table(*repeated, *lines) for lines in body[1:]))
    assert rows("a.pdf", data) == [
        ("Plan | Dental | Travel", " | ".join(row)) for each in body for row in each
    ]


def test_a_centred_name_heads_the_words_at_the_left_of_its_column():
    drawn = at(72, 760, "City") + at(300, 760, "Note") + table(["York", "Ask first"], ["Bath", "No"], top=744)
    assert rows("a.pdf", pdf(drawn)) == [("City | Note", "York | Ask first"), ("City | Note", "Bath | No")]


def test_kerning_does_not_part_a_number():
    """A browser draws the page upside down, and a kerned letter on its own."""
    drawn = b"1 0 0 -1 0 792 cm BT /F 16 Tf 1 0 0 -1 72 90 Tm (Room 1) Tj 55 0 Td (1) Tj ET"
    assert texts("a.pdf", pdf(drawn)) == ["Room 11"]


def test_clear_text_is_read_only_over_a_scan():
    clear = b"<</Type/ExtGState/ca 0>>"
    drawn = (
        PICTURE + b" " + at(72, 760, "Seen") + b"/Clear gs " + at(72, 700, "Unseen") + at(9, 50, "Scanned")
    )
    data = pdf(drawn).replace(b"/Resources<<", b"/Resources<</ExtGState<</Clear%s>>" % clear)
    assert texts("a.pdf", data) == ["Seen", "Scanned"]


def test_a_sideways_table_is_read_like_an_upright_one():
    data = pdf(b"0 1 -1 0 790 0 cm " + table(HEADER, ["Basic", "", "Yes"], top=500))
    assert rows("a.pdf", data) == [("Plan | Dental | Travel", "Basic |  | Yes")]


def test_headings_that_are_drawn_last_still_head_their_text():
    body = (11, 740, "Up to ten days a year."), (11, 660, "Twenty-five days a year.")
    content = parse("a.pdf", pdf(page(*body, (16, 760, "Sickness"), (16, 680, "Holiday"))))
    assert [(each.headings, each.text[:5]) for each in content.blocks] == [
        (("Sickness",), "Up to"),
        (("Holiday",), "Twent"),
    ]


@pytest.mark.parametrize("order", [lambda line: line[0], lambda line: -line[1]], ids=["down", "across"])
def test_columns_of_prose_are_read_one_after_the_other(order):
    lines = [
        (x, 700 - 13 * n, f"line {n} of the column that starts at {x}") for x in (72, 320) for n in range(4)
    ]
    drawn = sorted(lines, key=order)
    assert texts("a.pdf", pdf(b"".join(at(*line) for line in drawn))) == [
        "\n".join(f"line {n} of the column that starts at {x}" for n in range(4)) for x in (72, 320)
    ]


def test_marks_stay_apart_and_unseen_text_is_left_out():
    drawn = [
        at(72, 760, "The daily allowance is 40") + at(195.5, 764, "1", 7),
        at(72, 700, "3060 days") + b"72 703 12 0.6 re f\n",
        at(72, -50, "Off the page") + b"1 g " + at(72, 600, "White on white"),
        b"0 g 60 490 200 30 re f 1 g " + at(72, 500, "White on black"),
    ]
    assert texts("a.pdf", pdf(b"".join(drawn))) == [
        "The daily allowance is 40^1",
        "~~30~~60 days",
        "White on black",
    ]


def test_a_filled_form_gives_each_value_beside_its_label():
    fields = [
        b"<</Subtype/Widget/FT/Tx/T(a)/V(ZX4471)/Rect[160 755 300 772]>>",
        b"<</Subtype/Widget/FT/Btn/T(b)/V/Yes/AS/Yes/AP<</N<</Yes 4 0 R>>>>/Rect[72 698 82 708]>>",
        b"<</Subtype/Widget/FT/Tx/T(c)/V(Hidden)/F 2/Rect[72 600 300 620]>>",
    ]
    listed = b"[5 0 R 6 0 R 7 0 R]"
    drawn = at(72, 760, "Policy number:") + at(90, 700, "Smoker")
    data = pdf(drawn, catalog=b"/AcroForm<</Fields%s>>" % listed, on_page=b"/Annots" + listed, more=fields)
    assert texts("a.pdf", data) == ["Policy number: ZX4471", "[x] Smoker"]


def test_an_arabic_ligature_keeps_its_order_and_brings_a_warning():
    letters = b"begincmap 3 beginbfchar <41> <0645> <42> <06440627> <43> <0633> endbfchar endcmap"
    stream = b"<</Length %d>>stream\n%s\nendstream" % (len(letters), letters)
    content = parse("a.pdf", pdf(at(72, 700, "ABC"), in_font=b"/ToUnicode 5 0 R", more=[stream]))
    assert content.blocks[0].text == "سلام" and "right-to-left" in content.warnings[0]


def test_a_hyphen_at_the_end_of_a_line_stays_if_it_is_part_of_the_word():
    lines = ["For the self-", "employed, quote HR-", "Leave within 10-", "15 days for reim-", "bursement."]
    assert texts("a.pdf", pdf(page(*((11, 700 - 13 * n, line) for n, line in enumerate(lines))))) == [
        "For the self-employed, quote HR-Leave within 10-15 days for reimbursement."
    ]


def test_the_documents_own_spelling_decides_a_hyphen():
    assert Hyphens("An on-site visit").mend("on\x02site") == "on-site"
    assert Hyphens("Über Programme").mend("Program\x02men") == "Programmen"
