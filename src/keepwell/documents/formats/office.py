"""The checks that Word, Excel and PowerPoint files share. Each is a zip archive of XML."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from keepwell.documents.content import Unreadable

XML_LIMIT_MB = 100
EXPANDED_LIMIT_MB = 300
# Both a password and the formats from before 2007 put the file in this older container.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


@contextmanager
def opened(data: bytes) -> Iterator[io.BytesIO]:
    if data.startswith(_COMPOUND_FILE):
        raise Unreadable("it is encrypted, or in an old Office format. Add a current copy with no password.")
    try:
        _check_expansion(data)
        yield io.BytesIO(data)
    except Unreadable:
        raise
    except Exception as error:  # On a damaged file, these parsers raise anything at all.
        raise Unreadable("it is corrupt, or not what its name says. Open it and save it again.") from error


def _check_expansion(data: bytes) -> None:
    """The stated sizes can be trusted: `zipfile` gives no more of a member than its stated size."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    xml = [member for member in members if member.filename.endswith((".xml", ".rels"))]
    for counted, limit_mb in ((xml, XML_LIMIT_MB), (members, EXPANDED_LIMIT_MB)):
        if sum(member.file_size for member in counted) > limit_mb * 2**20:
            raise Unreadable(f"it expands past the limit of {limit_mb} MB. Split it.")
