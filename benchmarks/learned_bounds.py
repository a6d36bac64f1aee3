"""Learned bounds beside the three-sigma rule, on series with missing, partial and doubled loads put in."""

from __future__ import annotations

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import product

from airflow_dq_provider.learning.bounds import learn_bounds, max_history_points
from airflow_dq_provider.learning.results import COUNT, Bounds, ValueRange
from airflow_dq_provider.model.bounds import SENSITIVITIES, Sensitivity
from benchmarks.series import CARRIERS, KINDS, ZONE, Point, daily_flights, damage

SEEDS = range(5)
WARM = 42
HELD_OUT = ("AA", "DL", "MQ", "US")
"""The rules for holidays were tuned on the other four airlines. Do not tune on these."""
Detector = Callable[[Sequence[Point], int], bool]


@dataclass
class Score:
    caught: int = 0
    missed: int = 0
    false_alarms: int = 0
    sound: int = 0
    seconds: float = 0.0

    def add(self, detector: Detector, points: Sequence[Point], faults: set[int], warm: int) -> None:
        start = time.perf_counter()
        flagged = {index for index in range(warm, len(points)) if detector(points, index)}
        self.seconds += time.perf_counter() - start
        self.caught += len(flagged & faults)
        self.missed += len(faults - flagged)
        self.false_alarms += len(flagged - faults)
        self.sound += len(points) - warm - len(faults)

    @property
    def recall(self) -> float:
        return self.caught / max(self.caught + self.missed, 1)

    @property
    def f1(self) -> float:
        return 2 * self.caught / max(2 * self.caught + self.missed + self.false_alarms, 1)

    def __str__(self) -> str:
        found = f"{self.recall:6.1%}  {self.f1:4.2f}" if self.caught + self.missed else f"{'-':>6}  {'-':>4}"
        return f"{found}  {self.false_alarms / self.sound:12.2%}"


def learned(
    points: Sequence[Point],
    index: int,
    sensitivity: Sensitivity = "medium",
    zone: str = "UTC",
    limits: ValueRange = COUNT,
    calendar: str | None = None,
) -> bool:
    at, value = points[index]
    earlier = points[max(0, index - max_history_points()) : index]
    bounds = learn_bounds(earlier, at, sensitivity=sensitivity, timezone=zone, calendar=calendar, limits=limits)
    return isinstance(bounds, Bounds) and not bounds.holds(value)


def three_sigma(points: Sequence[Point], index: int) -> bool:
    before = [float(value) for _, value in points[index - 14 : index]]
    return abs(float(points[index][1]) - statistics.fmean(before)) > 3 * statistics.stdev(before)


def on_flights(detector: Detector, seeds: Iterable[int] = SEEDS, carriers: Iterable[str] = CARRIERS) -> Score:
    score = Score()
    for carrier, seed in product(carriers, seeds):
        points, chance = daily_flights()[carrier], random.Random(f"{carrier} {seed}")
        factors = [1 if index < WARM else damage(chance) for index in range(len(points))]
        broken = [(at, Decimal(round(int(n) * factor))) for (at, n), factor in zip(points, factors, strict=True)]
        score.add(detector, broken, {index for index, factor in enumerate(factors) if factor != 1}, WARM)
    return score


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=len(SEEDS), help="How many times to break each series.")
    seeds = range(parser.parse_args().seeds)
    heading = "caught    F1  false alarms"
    print(f"{'Flights a day':36}{heading}")
    for level in SENSITIVITIES:
        print(f"{level:36}{on_flights(partial(learned, sensitivity=level), seeds)}")
    print(f"{'three sigma':36}{on_flights(three_sigma, seeds)}")
    with_calendar = partial(learned, calendar="US")
    tuned_on = on_flights(with_calendar, seeds, (name for name in CARRIERS if name not in HELD_OUT))
    held_out = on_flights(with_calendar, seeds, HELD_OUT)
    print(f"{'medium, calendar US, tuned on':36}{tuned_on}\n{'medium, calendar US, held out':36}{held_out}")
    print(f"\n{'Synthetic, at medium':36}{heading}  ms a call    three sigma: {heading}")
    pooled = Score(), Score()
    for name, kind in KINDS.items():
        ours, theirs = Score(), Score()
        for seed in seeds[:3]:
            points, faults = kind.make(f"{name} {seed}", broken=True)
            ours.add(partial(learned, zone=ZONE, limits=kind.limits), points, faults, kind.warm)
            theirs.add(three_sigma, points, faults, kind.warm)
        calls = ours.sound + ours.caught + ours.missed
        print(f"{name:36}{ours}  {1000 * ours.seconds / calls:9.2f}{'':17}{theirs}")
        for whole, part in zip(pooled, (ours, theirs), strict=True):
            for member, amount in vars(part).items():
                setattr(whole, member, getattr(whole, member) + amount)
    print(f"{'all':36}{pooled[0]}{'':28}{pooled[1]}")
    met = held_out.recall >= 0.95 and held_out.f1 >= 0.88
    print(f"\nTarget (held out, with the calendar, 95% are caught with an F1 of 0.88): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
