"""What Word, Excel and PowerPoint files share. Each is a zip archive of linked XML parts."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from lxml import etree

from keepwell.documents.content import Unreadable

XML_LIMIT_MB = 100
EXPANDED_LIMIT_MB = 300
# Both a password and the formats from before 2007 put the file in this older container.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_STRICT = b"http://purl.oclc.org/ooxml/"


class Link(NamedTuple):
    kind: str
    part: str


class Package(zipfile.ZipFile):
    def xml(self, part: str) -> Any:
        return etree.fromstring(
            self.read(part), etree.XMLParser(resolve_entities=False, remove_comments=True)
        )

    def links(self, part: str) -> dict[str, Link]:
        """The parts that this one uses, by the id that it knows them by."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        found = {}
        for link in self.xml(listing) if listing in self.NameToInfo else []:
            target = posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
            if target in self.NameToInfo:
                found[link.get("Id")] = Link(posixpath.basename(link.get("Type")), target)
        return found

    def linked(self, part: str, kind: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind == kind]


@contextmanager
def opened(data: bytes, reads_strict: bool = False) -> Iterator[Package]:
    if data.startswith(_COMPOUND_FILE):
        raise Unreadable("it is encrypted, or in an old Office format. Add a current copy with no password.")
    try:
        with Package(io.BytesIO(data)) as package:
            _check_expansion(package.infolist())
            if not reads_strict and _STRICT in package.read("_rels/.rels"):
                raise Unreadable("it is in the Strict Open XML format. Save it in Office's default format.")
            yield package
    except Unreadable:
        raise
    except Exception as error:  # On a damaged file, these parsers raise anything at all.
        raise Unreadable("it is corrupt, or not what its name says. Open it and save it again.") from error


def _check_expansion(members: list[zipfile.ZipInfo]) -> None:
    """The stated sizes can be trusted: `zipfile` gives no more of a member than its stated size."""
    xml = [member for member in members if member.filename.endswith((".xml", ".rels"))]
    for counted, limit_mb in ((xml, XML_LIMIT_MB), (members, EXPANDED_LIMIT_MB)):
        if sum(member.file_size for member in counted) > limit_mb * 2**20:
            raise Unreadable(f"it expands past the limit of {limit_mb} MB. Split it.")


def tag_name(element: Any) -> str:
    """Without its namespace, which differs between the default format and the Strict one."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Any, name: str, default: str = "") -> str:
    """In any namespace. `element` may be None."""
    found = () if element is None else element.items()
    return next((value for key, value in found if key.rpartition("}")[2] == name), default)
