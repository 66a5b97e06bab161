"""Peak memory and CPU time of importing a zipped ChatGPT export, beside parsing it whole with `json`."""

import json
import random
import subprocess
import sys
import tempfile
import zipfile
from itertools import count
from pathlib import Path

from wordfreq import top_n_list

from benchmarks.common import arguments, hardware, print_table

_IMPORT = """
from keepwell import Assistant
from keepwell.imports.files import Export
from keepwell.imports.threads import ThreadImport
with Assistant(home=sys.argv[2], model="demo", embedder="none") as assistant, open(sys.argv[1], "rb") as file:
    list(ThreadImport(assistant, assistant.user("me"), Export(file, "export.zip")).run())
"""
_PARSE = "json.load(zipfile.ZipFile(sys.argv[1]).open('conversations.json'))"
# A child's `ru_maxrss` starts at its parent's, so Linux's own figure is read.
_MEASURED = """
import json, re, sys, time, zipfile
{}
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], time.process_time())
"""


def write_export(path: Path, megabytes: int) -> int:
    """Conversations of 20 messages, of common words. Gives the number of messages."""
    chance, words = random.Random(0), top_n_list("en", 5000)
    texts = [" ".join(chance.choices(words, k=(30, 500)[at % 2])) for at in range(1000)]
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w") as file,
    ):
        size = file.write(b"[")
        for number in count(1):
            mapping = {
                str(at): {
                    "parent": str(at - 1),
                    "message": {
                        "author": {"role": ("user", "assistant")[at % 2]},
                        "create_time": 1_700_000_000 + number * 3600 + at,
                        "content": {"content_type": "text", "parts": [texts[(number * 20 + at) % 1000]]},
                    },
                }
                for at in range(20)
            }
            size += file.write(json.dumps({"id": number, "current_node": "19", "mapping": mapping}).encode())
            if size >= megabytes * 2**20:
                break
            file.write(b",")
        file.write(b"]")
    return number * 20


def measured(code: str, *given: Path) -> str:
    peak_kb, seconds = subprocess.check_output([sys.executable, "-c", _MEASURED.format(code), *given]).split()
    return f"{int(peak_kb) / 1024:.0f} MB, {float(seconds):.1f} s"


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--megabytes", nargs="+", type=int, default=[20, 200])
    print(f"Importing, on {hardware()}")
    rows = []
    for megabytes in parser.parse_args().megabytes:
        with tempfile.TemporaryDirectory() as folder:
            export, home = Path(folder, "export.zip"), Path(folder, "home")
            messages = write_export(export, megabytes)
            runs = (measured(code, export, home) for code in (_IMPORT, _IMPORT, _PARSE))
            rows.append([f"{megabytes} MB", f"{messages:,}", *runs])
    print_table(["JSON", "Messages", "Import", "A second import", "`json.load` alone"], rows)


if __name__ == "__main__":
    main()
