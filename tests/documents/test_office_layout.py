import io
import zipfile
from datetime import date, timedelta

import docx
import openpyxl
import pptx
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from keepwell.documents.content import Unreadable
from tests.support.documents import parse, passages, rows, saved, texts

NAMESPACES = nsdecls("w", "m") + ' xmlns:v="urn:schemas-microsoft-com:vml"'


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word(*paragraphs):
    document = docx.Document()
    for inside in paragraphs:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {NAMESPACES}>{inside}</w:p>"))
    return document


def strict(data):
    file, names = io.BytesIO(), (b"wordprocessingml", b"officeDocument", b"spreadsheetml")
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for member in old.namelist():
            part = old.read(member)
            for name in names:
                part = part.replace(
                    b"schemas.openxmlformats.org/%s/2006" % name, b"purl.oclc.org/ooxml/" + name
                )
            new.writestr(member, part)
    return file.getvalue()


@pytest.mark.parametrize("form", [bytes, strict])
def test_word_marks_struck_and_raised_text_and_drops_what_is_hidden(form):
    document = word(
        run("Notice is ") + run("3", "<w:strike/>") + run("0", "<w:dstrike/>") + run("60 days"),
        run("£40") + run("1", '<w:vertAlign w:val="superscript"/>') + run(" shown", '<w:vanish w:val="0"/>'),
        run("Free.") + run("Draft", "<w:vanish/>") + run("Note", '<w:rStyle w:val="Secret"/>'),
        run("White", '<w:color w:val="FFFFFF"/>'),
    )
    document.styles.add_style("Secret", 2).font.hidden = True
    assert texts("a.docx", form(saved(document))) == ["Notice is ~~30~~60 days", "£40^1 shown", "Free."]


def test_word_headers_come_first_and_a_footnote_stays_in_its_section():
    document = word(run("Cards are free.") + '<w:r><w:footnoteReference w:id="7"/></w:r>')
    document.paragraphs[0].insert_paragraph_before("Travel", "Heading 1")
    document.add_heading("Meals", 1)
    document.add_paragraph("At noon.")
    note = f'<w:footnote w:id="7"><w:p>{run("Not in May.")}</w:p></w:footnote>'
    notes = f"<w:footnotes {NAMESPACES}>{note}</w:footnotes>"
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes.encode(), document.part.package)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    (section,) = document.sections
    for margin, text in (
        ("header", "Superseded"),
        ("footer", "Page 1 of 3"),
        ("first_page_header", "Unused"),
    ):
        getattr(section, margin).paragraphs[0].text = text
    assert passages("a.docx", saved(document)) == [
        (None, "Superseded"),
        ("Travel", "Cards are free.[1]\n[1] Not in May."),
        ("Meals", "At noon."),
    ]


def test_word_text_boxes_and_equations():
    box = f"<w:txbxContent><w:p>{run('Call 40')}</w:p><w:p>{run('24 hours')}</w:p></w:txbxContent>"
    top, bottom = (f"<m:r><m:t>{text}</m:t></m:r>" for text in ("pay+1", "12"))
    document = word(
        run("See") + f"<w:r><w:pict><v:shape><v:textbox>{box}</v:textbox></v:shape></w:pict></w:r>",
        run("It is") + f"<m:oMath><m:f><m:num>{top}</m:num><m:den>{bottom}</m:den></m:f></m:oMath>",
    )
    assert texts("a.docx", saved(document)) == ["See", "Call 40", "24 hours", "It is (pay+1)/12"]


def test_word_lists_have_the_numbers_that_word_shows():
    def item(level, id=90):
        return f'<w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{id}"/></w:numPr></w:pPr>{run("x")}'

    document = word(item(0), item(1), item(2), item(2), run("Aside"), item(1), item(2), item(0), item(0, 91))
    document.add_paragraph("By its style", "List Number")
    forms = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for at, (form, text) in enumerate(forms)
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    for definition in (
        f'<w:abstractNum {NAMESPACES} w:abstractNumId="90">{levels}</w:abstractNum>',
        f'<w:num {NAMESPACES} w:numId="90"><w:abstractNumId w:val="90"/></w:num>',
        f'<w:num {NAMESPACES} w:numId="91"><w:abstractNumId w:val="90"/>{restart}</w:num>',
    ):
        document.part.numbering_part.element.append(parse_xml(definition))
    labels = [text.split()[0] for text in texts("a.docx", saved(document))]
    assert labels == ["1.", "1.1", "(i)", "(ii)", "Aside", "1.2", "(i)", "2.", "7.", "1."]


def test_word_rows_keep_a_merged_value_and_a_nested_table():
    document = docx.Document()
    table = document.add_table(3, 2)
    for cell, text in zip(table._cells, ["Office", "Role", "Leeds", "Junior", "", "Senior"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    table.cell(2, 1).add_table(1, 1).cell(0, 0).text = "or chief"
    assert rows("a.docx", saved(document)) == [
        ("Office | Role", "Leeds | Junior"),
        ("Office | Role", "Leeds | Senior or chief"),
    ]


def workbook(*lines, merged=()):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def test_a_strict_workbook_is_named_as_one():
    with pytest.raises(Unreadable, match="Strict Open XML"):
        parse("a.xlsx", strict(saved(workbook(["a"]))))


def test_cells_read_as_they_are_displayed():
    cells = {
        "37:30": (timedelta(hours=37.5), "[h]:mm"),
        "3.33": (10 / 3, "0.00"),
        "23 kg": (23, '0 "kg"'),
        "45k": (45_000, '#,##0,"k"'),
        "Apr 2031": (date(2031, 4, 1), "mmm yyyy"),
        "2031-04-01": (date(2031, 4, 1), "mm-dd-yy"),
        "1234567890123": (1234567890123, "General"),
    }
    book = workbook(*([value, "Hidden column"] for value, _ in cells.values()), ["Hidden row"])
    for cell, (_, form) in zip(book.active["A"], cells.values(), strict=False):
        cell.number_format = form
    book.active.row_dimensions[len(cells) + 1].hidden = book.active.column_dimensions["B"].hidden = True
    assert texts("a.xlsx", saved(book)) == list(cells)


def test_struck_and_raised_text_in_a_cell_is_marked():
    book = workbook(
        [CellRichText(TextBlock(InlineFont(strike=True), "30"), "60 days")],
        [CellRichText("£40", TextBlock(InlineFont(vertAlign="superscript"), "1"))],
        [25],
    )
    book.active["A3"].font = Font(strike=True)
    assert texts("a.xlsx", saved(book)) == ["~~30~~60 days", "£40^1", "~~25~~"]


def test_rows_behind_a_filter_are_named():
    book = workbook(["City"], ["York"], ["Bath"])
    book.active.auto_filter.ref = "A1:A3"
    book.active.auto_filter.add_filter_column(0, ["Bath"])
    book.active.row_dimensions[2].hidden = True
    content = parse("a.xlsx", saved(book))
    assert [each.text for each in content.blocks] == ["City", "Bath"] and "filter" in content.warnings[0]


def test_a_formula_with_no_saved_result_is_named():
    (warning,) = parse("a.xlsx", saved(workbook(["Count", "Total"], [2, "=A2*3"]))).warnings
    assert "B2" in warning and "no saved result" in warning


def test_merged_cells_and_a_header_of_two_rows():
    book = workbook(
        ["Sales by office"],
        ["Office", "2030", None, "2031"],
        [None, "In", "Out", "In", "Out"],
        ["Leeds", 1, 2, "Closed"],
        [None, 5, 6, 7, 8],
        merged=["A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5", "D4:E4"],
    )
    header = "Office | 2030 In | 2030 Out | 2031 In | 2031 Out"
    assert rows("a.xlsx", saved(book)) == [
        ("", "Sales by office"),
        (header, "Leeds | 1 | 2 | Closed | Closed"),
        (header, "Leeds | 5 | 6 | 7 | 8"),
    ]


def test_an_empty_row_starts_a_table_only_before_a_header():
    book = workbook(
        *(["City", "Limit"], ["York", 100], [], ["Bath", "n/a"], ["Hull", 90], []),
        *(["Mileage"], ["Car", "Pence"], ["Small", 20], []),
        *(["Team", "Lead"], ["Sales", "Ana"], [], ["Legal", "Bo"], ["Post", "Cy"]),
    )
    for cell in book.active[11]:
        cell.font = Font(bold=True)
    headers = [header for header, _ in rows("a.xlsx", saved(book))]
    assert headers == [*["City | Limit"] * 3, "", "Car | Pence", *["Team | Lead"] * 3]


def test_each_list_on_a_slide_stays_under_its_heading():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[4])
    words = ["Expenses", "Allowed", "Taxis\nHotels", "Not allowed", "Fines"]
    for shape, text in zip(slide.placeholders, words, strict=True):
        shape.text = text
    slide.placeholders[4].text_frame.paragraphs[0].runs[0].font._rPr.set("strike", "sngStrike")
    for paragraph in slide.placeholders[2].text_frame.paragraphs:
        properties = paragraph._p.get_or_add_pPr()
        properties.append(properties.makeelement(pptx.oxml.ns.qn("a:buAutoNum"), {"type": "arabicPeriod"}))
    slide.shapes.add_textbox(-900, 0, 500, 500).text = "Beside the slide"
    assert texts("a.pptx", saved(deck)) == ["Allowed", "1. Taxis\n2. Hotels", "Not allowed", "~~Fines~~"]


def test_a_chart_gives_its_data():
    deck, data = pptx.Presentation(), CategoryChartData(number_format="0%")
    data.categories = ["North", "South"]
    data.add_series("Kettles", [0.25, None])
    data.add_series("Pans", [0.5, 0.75])
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 900, 900, data)
    header = "Category | Kettles | Pans"
    assert rows("a.pptx", saved(deck)) == [(header, "North | 25% | 50%"), (header, "South |  | 75%")]
