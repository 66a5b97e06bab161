"""DOCX, with tracked changes read as if accepted.

Mammoth turns the body into HTML. What it would drop or misread is first written out as plain runs.
"""

import io
import re
import zipfile
from copy import deepcopy
from typing import Any

import mammoth
from lxml import etree

from keepwell.documents.content import Content
from keepwell.documents.formats import webpage
from keepwell.documents.formats.office.drawings import equation, graphic
from keepwell.documents.formats.office.package import Package, attribute, opened, tag_name
from keepwell.documents.formats.office.word_styles import Styles, value

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_HEADINGS = "\n".join(f"p.H{level} => h{min(level, 6)}:fresh" for level in range(1, 11))
_PAGE_NUMBER = re.compile(r"(?i)\W*(page\W*)?\d*(\W*(of)?\W*\d+)?\W*")
_OFF = ("", "0", "false", "off")


def read(data: bytes, content: Content) -> None:
    with opened(data, reads_strict=True) as package:
        main = package.linked("", "officeDocument")[0]
        document = _Document(package, main, content)
        body = package.xml(main).find("{*}body")
        headers, footers = (document.margins(body, kind) for kind in ("header", "footer"))
        webpage.read_fragment(document.html(body, main), content)
        content.end_section()
        start = len(content.blocks)
        content.paragraph(headers)
        content.blocks[:] = content.blocks[start:] + content.blocks[:start]
        content.paragraph(footers)
        for part in package.linked("", "core-properties"):
            stated = package.xml(part).findtext("{*}title") or ""
            content.title = content.title or stated.removeprefix("Word Document")


class _Document:
    def __init__(self, package: Package, main: str, content: Content) -> None:
        def parts(kind: str) -> list[Any]:
            return [package.xml(part) for part in package.linked(main, kind)]

        self._package, self._links, self._content = package, package.links(main), content
        self._styles = Styles(parts("styles"), parts("numbering"))
        self._has_even_pages = any(value(each, "evenAndOddHeaders") not in _OFF for each in parts("settings"))
        notes = (note for part in parts("footnotes") + parts("endnotes") for note in part)
        self._notes = {(f"{tag_name(note)}Reference", attribute(note, "id")): note for note in notes}
        self._note_count = 0

    def margins(self, body: Any, kind: str) -> str:
        """Each line of the headers, or of the footers, once."""
        found = Content()
        for reference in body.iter(f"{{*}}{kind}Reference"):
            used = {
                "even": self._has_even_pages,
                "first": value(reference.getparent(), "titlePg") not in _OFF,
            }
            link = self._links.get(attribute(reference, "id"))
            if link and used.get(attribute(reference, "type"), True):
                webpage.read_fragment(self.html(self._package.xml(link.part), link.part), found)
        found.end_section()
        lines = dict.fromkeys(line for block in found.blocks for line in (block.header, block.text))
        return "\n".join(line for line in lines if not _PAGE_NUMBER.fullmatch(line))

    def html(self, body: Any, part: str) -> str:
        self._drop_unseen(body)
        self._place_notes(body)
        self._write_out_graphics(body, part)
        for paragraph in list(body.iter("{*}p")):
            self._write_out_styles(paragraph)
        for inner in [table for cell in body.iter("{*}tc") for table in cell.iterfind("{*}tbl")]:
            row = inner.getparent().getparent()
            if len(row.findall("{*}tc")) > 1 and len(row.getparent().findall("{*}tr")) > 1:
                inner.getparent().replace(inner, text := etree.Element(_W + "customXml"))
                text.extend(list(inner.iter("{*}p")))  # Else the outer table would pass for a page's layout.
        # Mammoth would look these up in parts that it is not given.
        etree.strip_elements(body, "{*}blip", "{*}imagedata", "{*}commentReference", "{*}sectPr")
        etree.strip_tags(body, "{*}hyperlink", "{*}fldSimple", "{*}customXml", "{*}dir", "{*}bdo")
        root = etree.Element(_W + "document")
        etree.SubElement(root, _W + "body").extend(body)
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("word/document.xml", etree.tostring(root))
        return str(mammoth.convert_to_html(file, style_map=_HEADINGS).value)

    def _drop_unseen(self, body: Any) -> None:
        # Word writes a drawing twice, and Mammoth reads the fallback, which is only a picture of a chart.
        for choices in list(body.iter("{*}AlternateContent")):
            if len(choices) > 1 and choices[1].find(".//{*}txbxContent") is None:
                choices[1][:] = choices[0][:]
            elif len(choices) > 1:
                choices[0].clear()
        has_backdrops = any(
            True for _ in body.getroottree().iter("{*}background", "{*}anchor", "{*}pict", "{*}txbxContent")
        )
        for run in list(body.iter("{*}r")):
            is_deleted = tag_name(run.getparent()) in ("del", "moveFrom")
            if is_deleted or self._is_set(run, "vanish") or (self._is_white(run) and not has_backdrops):
                run.getparent().remove(run)

    def _is_white(self, run: Any) -> bool:
        """On nothing that could be dark: a table's style often shades its header."""
        if value(run, "rPr/color").upper() != "FFFFFF" or any(True for _ in run.iterancestors("{*}tc")):
            return False
        paragraph = next(run.iterancestors("{*}p"))
        shaded = self._styles.of_paragraph(paragraph, "pPr/shd") or self._of_run(run, "shd")
        return not (shaded or self._is_set(run, "highlight"))

    def _is_set(self, run: Any, name: str) -> bool:
        return self._of_run(run, name) not in _OFF

    def _of_run(self, run: Any, name: str) -> str:
        path, inherited = f"rPr/{name}", self._styles.inherited
        paragraph = next(run.iterancestors("{*}p"), None)
        return (
            value(run, path)
            or inherited(value(run, "rPr/rStyle"), path)
            or inherited(value(paragraph, "pPr/pStyle"), path)
        )

    def _place_notes(self, body: Any) -> None:
        """Each follows the paragraph or table that cites it, so that it stays in that section."""
        for block in list(body.xpath(".//*[local-name()='p' or local-name()='tbl']")):
            last = block
            if any(True for _ in block.iterancestors("{*}p", "{*}tbl")):
                continue
            for reference in list(block.iter("{*}footnoteReference", "{*}endnoteReference")):
                note = deepcopy(self._notes.get((tag_name(reference), attribute(reference, "id"))))
                self._note_count += 1
                reference.tag, reference.text = _W + "t", f"[{self._note_count}]"
                if note is not None and len(note):
                    self._drop_unseen(note)
                    note[0].insert(0, _run(f"[{self._note_count}] "))
                    for paragraph in list(note):
                        last.addnext(paragraph)
                        last = paragraph

    def _write_out_graphics(self, body: Any, part: str) -> None:
        for math in [*body.iter("{*}oMathPara"), *body.iter("{*}oMath")]:
            math.getparent().replace(math, _run(equation(math)))
        links = self._package.links(part)
        for frame in list(body.iter("{*}drawing", "{*}object")):
            if rows := graphic(frame, self._package, links, self._content):
                table = etree.Element(_W + "tbl")
                for row in rows:
                    line = etree.SubElement(table, _W + "tr")
                    for cell in row:
                        etree.SubElement(etree.SubElement(line, _W + "tc"), _W + "p").append(_run(cell))
                next(frame.iterancestors("{*}p")).addnext(table)
        if body.find(".//{*}altChunk") is not None:
            self._content.warn("Text that another program inserted was not read. Save it again in Word.")

    def _write_out_styles(self, paragraph: Any) -> None:
        """Leaves only the formatting that changes the meaning, which also makes Mammoth much faster."""
        styles, is_deleted = self._styles, value(paragraph, "pPr/rPr/del")
        if styles.of_paragraph(paragraph, "name").lower().startswith("toc "):
            paragraph.clear()
        for run in paragraph.iter("{*}r"):
            if next(run.iterancestors("{*}p")) is paragraph:
                marks = {"strike": "1"} if self._is_set(run, "strike") or self._is_set(run, "dstrike") else {}
                if self._of_run(run, "vertAlign") == "superscript":
                    marks["vertAlign"] = "superscript"
                _set_properties(run, "rPr", marks)
        if not is_deleted:
            has_text = paragraph.find(".//{*}t") is not None
            is_hidden = not has_text and value(paragraph, "pPr/rPr/vanish") not in _OFF
            label = "" if is_hidden else styles.next_label(paragraph)
            in_table = any(True for _ in paragraph.iterancestors("{*}tc"))
            level = None if in_table else styles.heading_level(paragraph)
            if label and has_text:
                paragraph.insert(0, _run(f"{label} "))
            _set_properties(paragraph, "pPr", {"pStyle": f"H{level}"} if level else {})


def _run(text: str) -> Any:
    run = etree.Element(_W + "r")
    etree.SubElement(run, _W + "t").text = text
    return run


def _set_properties(element: Any, name: str, values: dict[str, str]) -> None:
    element.attrib.clear()
    for old in element.findall("{*}" + name):
        element.remove(old)
    if values:
        properties = etree.SubElement(element, _W + name)
        for key, given in values.items():
            etree.SubElement(properties, _W + key, {_W + "val": given})
