"""How often ``explain`` names a fault that was planted in the flights, and how often it names one that is not there.

Run it as ``python -m benchmarks.explain_accuracy [DRAWS] [FIRST_SEED]``.
"""

import json
import sys
import tempfile
from collections import Counter
from itertools import cycle
from pathlib import Path

import pyarrow.parquet

from tests.support import planted
from tests.support.command import Command

_DRAWS_A_RUN = 12


def explained(draws: list[planted.Draw], folder: Path) -> list[list[dict[str, object]]]:
    """Return the segments that are named for each draw."""
    table, entries = planted.with_faults(draws)
    pyarrow.parquet.write_table(table, folder / "flights.parquet")
    (folder / "checks.yml").write_text(json.dumps({"version": 1, "defaults": {"entity": "f"}, "assertions": entries}))
    ran = Command(folder)("explain", "--file", f"f={folder / 'flights.parquet'}", status=0)
    return [[segment["where"] for segment in one["segments"]] for one in ran.json["explanations"]]


def main(count: int = 120, first_seed: int = 0) -> None:
    shapes = [*zip(range(count), cycle(planted.SHAPES)), *((count + at, ()) for at in range(count // 2))]
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(shapes), _DRAWS_A_RUN):
            draws = [planted.draw(first_seed + at, columns) for at, columns in shapes[start : start + _DRAWS_A_RUN]]
            for draw, named in zip(draws, explained(draws, Path(folder)), strict=True):
                if not draw.where:
                    outcome = "noise: a segment named" if named else "noise: none named"
                elif named[:1] == [draw.where]:
                    outcome = "fault: named first, and others too" if named[1:] else "fault: named alone"
                elif named and (planted.rows_of(named[0]) == planted.rows_of(draw.where)).all():
                    outcome = "fault: the same rows under another name"
                else:
                    outcome = "fault: missed"
                tally[outcome] += 1
                if named != ([draw.where] if draw.where else []):
                    print(f"{outcome}: planted {draw.where}, named {named}", flush=True)
    for outcome, times in sorted(tally.items()):
        print(f"{times:4} {outcome}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
