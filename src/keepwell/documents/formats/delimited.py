"""CSV and TSV."""

from keepwell.csv_reader import guess_delimiter, read_csv
from keepwell.documents.content import Content, Unreadable
from keepwell.errors import InvalidInput


def read(text: str, content: Content) -> None:
    rows: list[list[str]] = []
    next_line = 1
    try:
        for line, cells in read_csv(text, guess_delimiter(text)):
            rows += [[], cells] if line > next_line else [cells]  # An empty row can part two tables.
            next_line = line + 1 + "".join(cells).count("\n")
    except InvalidInput as error:
        raise Unreadable(str(error)) from None
    content.sheet(rows)
