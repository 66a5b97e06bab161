"""CSV and TSV."""

from keepwell.csv_reader import guess_delimiter, read_csv
from keepwell.documents.content import Content, Unreadable
from keepwell.errors import InvalidInput


def read(text: str, content: Content) -> None:
    try:
        content.sheet(row.cells for row in read_csv(text, guess_delimiter(text)))
    except InvalidInput as error:
        raise Unreadable(str(error)) from None
