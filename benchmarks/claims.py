"""How well replies that claim a save, a forget or a send are told from those that claim none."""

from pathlib import Path

import yaml

from benchmarks.common import print_table
from keepwell.language.claims import claims_in


def main() -> None:
    rows = []
    for part, labelled in yaml.safe_load(
        Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    ).items():
        innocent = labelled.pop("nothing")
        caught = [claim in claims_in(reply) for claim, replies in labelled.items() for reply in replies]
        flagged = sum(bool(claims_in(reply)) for reply in innocent)
        rows.append([part, f"{sum(caught)} of {len(caught)}", f"{flagged} of {len(innocent)}"])
    print_table(["Set", "Claims caught", "Other replies flagged"], rows)


if __name__ == "__main__":
    main()
