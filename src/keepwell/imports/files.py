"""An export as it was downloaded: a JSON file, a zip, or the folder that a browser unpacked it to."""

import io
import logging
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from keepwell.errors import InvalidInput, TooLarge
from keepwell.imports.json_stream import JsonStream
from keepwell.text import decode, encoding_of

log = logging.getLogger(__name__)

LIMIT_MB = 1000
_SAMPLE_BYTES = 8 * 2**20
_EXPORTED = re.compile(r"conversations(-\d+)?\.json|memories\.json")


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


class Export:
    """It can be read more than once. Nothing is unpacked, and pictures and attachments are never opened."""

    def __init__(self, source: IO[bytes] | Path, name: str, encoding: str | None = None) -> None:
        """`source` is a folder, or a file that can seek."""
        self.name, self._encoding = name, encoding
        self._is_read = False
        self.is_archive = isinstance(source, Path) or _rewound(source).read(4) in (
            b"PK\x03\x04",
            b"PK\x05\x06",
        )
        with self._reading():
            if isinstance(source, Path):
                files = [path for path in source.iterdir() if path.is_file()]
                members = [_Member(path.name, path.stat().st_size, partial(FileIO, path)) for path in files]
            elif self.is_archive:
                archive = zipfile.ZipFile(source)
                # The stated sizes can be trusted: `zipfile` gives no more of a member than that.
                members = [
                    _Member(m.filename, m.file_size, partial(archive.open, m)) for m in archive.infolist()
                ]
            else:
                members = [_Member(name, source.seek(0, os.SEEK_END), partial(_rewound, source))]
        self._members = self._chosen(members) if self.is_archive else members
        self.size = sum(member.size for member in self._members)
        if self.size > LIMIT_MB * 2**20:
            verb = "expands past" if self.is_archive else "is over"
            raise TooLarge(f"Cannot read {name}: it {verb} the limit of {LIMIT_MB:,} MB of JSON. Split it.")

    def _chosen(self, members: list[_Member]) -> list[_Member]:
        named = [
            (PurePosixPath(each.name).name, each) for each in sorted(members, key=lambda each: each.name)
        ]
        exported = [each for name, each in named if _EXPORTED.fullmatch(name)]
        chosen = exported or [each for name, each in named if re.fullmatch(r"[^.].*\.jsonl?", name)]
        if not chosen:
            raise InvalidInput(
                f"Cannot read {self.name}: it has no conversations.json, and no other JSON. "
                "If there is another zip inside it, import that."
            )
        return chosen

    def items(self, lists: Collection[str], is_quiet: bool = False) -> Generator[tuple[int, Any]]:
        """As `JsonStream.items`, over each file of JSON."""
        # A doubt about the encoding is reported once, by the first full reading.
        warn = log.debug if is_quiet or self._is_read else log.warning
        for member in self._members:
            name = f"{member.name} in {self.name}" if self.is_archive else self.name
            with self._reading(), ExitStack() as stack:
                file = stack.enter_context(member.open()) if self.is_archive else member.open()
                found = self._encoding or encoding_of(file.read(_SAMPLE_BYTES), name, warn)
                # What follows the sample may not be ASCII.
                text = io.TextIOWrapper(_rewound(file), "utf-8" if found == "ascii" else found)
                try:
                    yield from JsonStream(text, name).items(lists)
                finally:
                    text.detach()
        self._is_read = True

    def has_file(self, name: str) -> bool:
        return any(PurePosixPath(member.name).name == name for member in self._members)

    def first(self, lists: Collection[str]) -> Any:
        """None if it does not begin as JSON. A fault is left for the full reading to describe."""
        with suppress(InvalidInput), closing(self.items(lists, is_quiet=True)) as items:
            return next(items, (0, None))[1]
        return None

    def text(self, limit_mb: int) -> str:
        """The whole of a single file."""
        if self.size > limit_mb * 2**20:
            raise TooLarge(f"Cannot read {self.name}: it is over the limit of {limit_mb} MB. Split it.")
        (member,) = self._members
        return decode(member.open().read(), self.name, self._encoding)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            cause = f"it is not text in {self._encoding or 'a known encoding'}. Save it as UTF-8."
        except LookupError:
            cause = f"there is no encoding {self._encoding!r}. Name one such as utf-8 or cp1251."
        except (zipfile.BadZipFile, zlib.error, EOFError):
            cause = "the zip is damaged or incomplete. Download it again."
        except (RuntimeError, NotImplementedError):
            cause = "the zip has a password, or is packed in a rare way. Unpack it first."
        except OSError as error:
            cause = f"{error.strerror or 'it is damaged'}. Check the file."
        else:
            return
        raise InvalidInput(f"Cannot read {self.name}: {cause}") from None


def _rewound(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return file


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes] | Path]:
    """A source for `Export`."""
    with ExitStack() as stack:
        try:
            source = path if path.is_dir() else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        yield source if isinstance(source, Path) or path.is_file() else stack.enter_context(spooled(source))


@contextmanager
def spooled(pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    """A copy that can seek, of no more than it takes to pass the limit."""
    with tempfile.TemporaryFile() as copy:
        while copy.tell() <= LIMIT_MB * 2**20 and (chunk := pipe.read(2**20)):
            copy.write(chunk)
        yield copy
