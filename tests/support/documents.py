"""Makes document files, and reads them back as passages."""

import io
from pathlib import Path

import keepwell
from keepwell.documents import formats
from keepwell.documents.splitting import measure_for, split

SAMPLES = Path(keepwell.__file__).parent / "samples"
PICTURE = b"q 100 0 0 100 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q"


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def parse(name, content):
    return formats.parse(Path(name), content.encode() if isinstance(content, str) else content)


def passages(name, content):
    """Each passage's section and text."""
    return [(piece.section, piece.body) for piece in split(parse(name, content), measure_for())]


def texts(name, content):
    return [block.text for block in parse(name, content).blocks]


def rows(name, content):
    return [(block.header, block.text) for block in parse(name, content).blocks]


def saved(office_document):
    file = io.BytesIO()
    office_document.save(file)
    return file.getvalue()


def page(*lines):
    """Each line is its type size, its height on the page and its text."""
    return b"".join(
        b"BT /F %d Tf 72 %d Td (%s) Tj ET\n" % (size, y, text.encode()) for size, y, text in lines
    )


def pdf(*pages, trailer=b"", catalog=b"", on_page=b"", in_font=b"", more=()):
    """`more` are objects that the other arguments refer to, numbered after the pages' two each."""
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica%s>>>>>>%s" % (in_font, on_page)
    kids = b" ".join(b"%d 0 R" % (3 + 2 * index) for index in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R%s>>" % catalog,
        b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, len(pages)),
    ]
    for stream in pages:
        sheet = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources%s/Contents %d 0 R>>"
        objects.append(sheet % (font, len(objects) + 2))
        objects.append(b"<</Length %d>>\nstream\n%s\nendstream" % (len(stream), stream))
    data, table = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, body in enumerate([*objects, *more], 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + len(more) + 1
    ending = b"xref\n0 %d\n%strailer\n<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n"
    return data + ending % (size, table, size, trailer, len(data))


def encrypted_pdf():
    lock = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>" % (b"11" * 32, b"22" * 32)
    return pdf(page((11, 700, "Secret")), trailer=lock)
