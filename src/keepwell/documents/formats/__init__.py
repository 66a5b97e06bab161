"""Reads a file with the parser for its ending. Parsers are imported when first needed."""

import stat
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from keepwell.documents.content import Content, Unreadable, one_line
from keepwell.errors import InvalidInput, missing_extra
from keepwell.text import decode

# Raise it when a reader gives other text for the same bytes, so that stored documents are read again.
VERSION = 4
TEXT_LIMIT_MB = 10
BINARY_LIMIT_MB = 100
_FIELD_CHARACTERS = 300

_TEXT = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "plain",
    ".text": "plain",
    ".rst": "plain",
    ".html": "webpage",
    ".htm": "webpage",
    ".csv": "delimited",
    ".tsv": "delimited",
}
_BINARY = {".pdf": "pdf", ".docx": "office.word", ".xlsx": "office.excel", ".pptx": "office.slides"}
_BINARY_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b")


def is_supported(path: Path) -> bool:
    return path.suffix.lower() in _TEXT or path.suffix.lower() in _BINARY


def check_kind_and_size(path: Path, size: int) -> None:
    if not is_supported(path):
        raise Unreadable(
            "Keepwell does not read this kind of file. "
            "Save it as Markdown, text, HTML, CSV, PDF, DOCX, XLSX or PPTX."
        )
    limit_mb = TEXT_LIMIT_MB if path.suffix.lower() in _TEXT else BINARY_LIMIT_MB
    if size > limit_mb * 2**20:
        raise Unreadable(f"it is over the limit of {limit_mb} MB. Split it.")


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is a pipe or a device. Save its content to a file.")
        check_kind_and_size(path, status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"{error.strerror}. Check that it is there and that you may read it.") from None


def parse(path: Path, data: bytes) -> Content:
    ending = path.suffix.lower()
    content = Content()
    source = _decoded(data, content) if ending in _TEXT else data
    read = _parser(_TEXT.get(ending) or _BINARY[ending])
    try:
        read(source, content)
    except RecursionError:
        raise Unreadable("its parts are nested too deeply. Save it as plain text or PDF.") from None
    content.end_section()
    content.title = (one_line(content.title) or one_line(path.stem.replace("_", " ")))[:_FIELD_CHARACTERS]
    content.keywords = one_line(content.keywords)[:_FIELD_CHARACTERS]
    return content


def _parser(name: str) -> Callable[[str | bytes, Content], None]:
    try:
        read: Callable[[str | bytes, Content], None] = import_module(f"{__name__}.{name}").read
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("mammoth", "openpyxl", "pptx", "xlfmt"):
            raise
        raise Unreadable(str(missing_extra("this kind of file", "office"))) from None
    return read


def _decoded(data: bytes, content: Content) -> str:
    if data.startswith(_BINARY_SIGNATURES):
        raise Unreadable("it is not the text file that its name says. Give it its real ending.")
    try:
        return decode(data, "It", warn=content.warn)
    except InvalidInput:
        raise Unreadable("it is not text in a known encoding. Save it as UTF-8.") from None
