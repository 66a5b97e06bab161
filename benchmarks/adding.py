"""How fast a folder of documents is added, beside another checkout of Keepwell in the same run."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.common import arguments, hardware, print_table

_ADD = """
import os, sys, tempfile
from keepwell import Assistant
with tempfile.TemporaryDirectory() as home, Assistant(home=home, model="demo") as assistant:
    before = os.times()
    report = assistant.docs.add(sys.argv[1])
    after = os.times()
    print(len(report.added), after.elapsed - before.elapsed, sum(after[:4]) - sum(before[:4]))
"""


def add(folder: Path, source: Path) -> list[float]:
    """The files added, the seconds taken, and the CPU seconds with those of child processes."""
    environment = {**os.environ, "PYTHONPATH": str(source.resolve())}
    output = subprocess.check_output([sys.executable, "-c", _ADD, folder], env=environment)
    return [float(number) for number in output.split()]


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--against", type=Path, required=True, help="the other checkout")
    options = parser.parse_args()
    print(f"Adding documents, on {hardware()}")
    rows = []
    for folder in options.folders:
        ours, theirs = (add(folder, root / "src") for root in (Path(__file__).parents[1], options.against))
        speeds = [f"{other / own:.2f}" for own, other in zip(ours[1:], theirs[1:], strict=True)]
        rows.append([folder.name, f"{ours[0]:.0f} and {theirs[0]:.0f}", f"{ours[1]:.1f}", *speeds])
    print_table(["Folder", "Files added", "Seconds", "Speed, as a share of the other's", "By CPU time"], rows)


if __name__ == "__main__":
    main()
