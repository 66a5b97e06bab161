import io
import subprocess
import sys
import zipfile
from datetime import date

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from keepwell.documents.content import Unreadable
from keepwell.documents.formats.office.package import XML_LIMIT_MB
from tests.support.documents import PICTURE, encrypted_pdf, page, parse, passages, pdf, saved


def test_a_pdf_has_sections_and_pages_and_no_running_heads():
    def sheet(number, *lines):
        return page(*lines, (9, 50, "Larkfield, internal"), (9, 770, f"Page {number} of 3"))

    content = parse(
        "a.pdf",
        pdf(
            sheet(
                1, (24, 700, "Handbook"), (16, 660, "Leave"), (11, 630, "You get twenty-five days a year.")
            ),
            sheet(
                2, (11, 700, "Ask for reim-"), (11, 687, "bursement soon."), (11, 650, "Keep each receipt.")
            ),
            sheet(3, (16, 700, "Parking"), (11, 670, "Parking is free for all of our staff.")),
        ),
    )
    assert content.title == "Handbook"
    assert [(each.page, each.headings[-1], each.text) for each in content.blocks] == [
        (1, "Leave", "You get twenty-five days a year."),
        (1, "Leave", "Larkfield, internal"),
        (2, "Leave", "Ask for reimbursement soon."),
        (2, "Leave", "Keep each receipt."),
        (3, "Parking", "Parking is free for all of our staff."),
    ]


def test_pages_that_differ_only_in_a_number_are_not_taken_for_running_heads():
    data = pdf(*(page((11, 700, f"Locker {number} is on the left.")) for number in range(1, 5)))
    assert [block.page for block in parse("a.pdf", data).blocks] == [1, 2, 3, 4]


def test_scanned_pages_among_others_are_reported():
    content = parse("a.pdf", pdf(page((11, 700, "Ten days.")), PICTURE, b""))
    assert "1 of its pages (the first is page 2)" in content.warnings[0]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", pdf(PICTURE), "a scan with no text"),
        ("a.pdf", encrypted_pdf(), "encrypted"),
        ("a.pdf", b"%PDF-1.4 cut short", "corrupt"),
        ("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "encrypted"),
        ("a.docx", saved(openpyxl.Workbook()), "corrupt"),
        ("a.xlsx", b"Item,Price", "corrupt"),
        ("a.pptx", saved(pptx.Presentation())[:2000], "corrupt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(name, data, cause):
    with pytest.raises(Unreadable, match=cause):
        parse(name, data)


def test_an_office_file_that_expands_too_far_is_refused_unread():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(XML_LIMIT_MB * 2**20 + 1))
    with pytest.raises(Unreadable, match="expands past the limit of 100 MB"):
        parse("a.docx", file.getvalue())


def test_word_headings_lists_tables_and_tracked_changes():
    document = docx.Document()
    document.add_heading("Handbook", 0)
    document.add_heading("Leave", 1)
    changed = document.add_paragraph("You get ")._p
    changed.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>20</w:delText></w:r></w:del>"))
    changed.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>25</w:t></w:r></w:ins>"))
    for cell, text in zip(document.add_table(2, 2)._cells, ["Kind", "Days", "Sick", "10"], strict=True):
        cell.text = text
    document.add_paragraph("Ask first", "List Bullet")
    assert parse("a.docx", saved(document)).title == "Handbook"
    assert passages("a.docx", saved(document)) == [
        ("Leave", "You get 25\nKind | Days\nSick | 10\n- Ask first")
    ]


def test_excel_values_keep_their_meaning_and_hidden_sheets_stay_hidden():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Rates"
    for row in (
        ["Rates for May"],
        [],
        ["Code", "Tax", "Price", "From"],
        [42, 0.07, 0.1 + 0.2, date(2025, 5, 1)],
    ):
        sheet.append(row)
    for cell, form in zip(sheet[4], ["00000", "0%", "#,##0.00 [$€-407]"], strict=False):
        cell.number_format = form
    hidden = book.create_sheet("Salaries")
    hidden.append(["Ana", 90_000])
    hidden.sheet_state = "hidden"
    text = "Rates for May\nCode | Tax | Price | From\n00042 | 7% | 0.30 € | 2025-05-01"
    assert passages("a.xlsx", saved(book)) == [("Rates", text)]


def test_slides_are_pages_with_their_notes():
    deck = pptx.Presentation()
    for title, text in (("Welcome", "To Larkfield"), ("Draft", "Not yet"), ("Leave", "25 days")):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, text
    slide.notes_slide.notes_text_frame.text = "Mention holidays."
    deck.slides[1].element.set("show", "0")
    content = parse("a.pptx", saved(deck))
    assert content.title == "Welcome"
    assert [(each.page, each.headings, each.text) for each in content.blocks] == [
        (1, ("Welcome",), "To Larkfield"),
        (3, ("Leave",), "25 days"),
        (3, ("Leave",), "Mention holidays."),
    ]


def test_without_the_office_extra_the_error_gives_the_command():
    script = "import sys; sys.modules['mammoth'] = None; from tests.support.documents import *"
    script += "; parse('a.docx', b'')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[office]"' in done.stderr
