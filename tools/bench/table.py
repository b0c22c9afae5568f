"""Takes turns between Ocellus and its peers, and prints a row of the results."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

Timer = Callable[[], float]


@dataclass
class Table:
    """The ratio is that of the first column to the first peer's, as the median over the rounds."""

    title: str
    columns: list[str]
    peer: str
    rounds: int
    ratios: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        head = [self.title, *self.columns, "ratio", "error"]
        print(f"\n| {' | '.join(head)} |\n{'|---' * len(head)}|", flush=True)

    def add(self, name: str, timers: dict[str, Timer], error: float, tolerance: float) -> None:
        if not error <= tolerance:
            sys.exit(f"{name}: the outputs differ by {error:.2e}, past the {tolerance:.2e} allowed")
        times: dict[str, list[float]] = {column: [] for column in timers}
        for _ in range(self.rounds):
            for column, timer in timers.items():
                time.sleep(0.05)  # A runtime's threads spin for a while after a run.
                times[column].append(timer())
        pairs = zip(times[self.columns[0]], times[self.peer], strict=True)
        self.ratios[name] = statistics.median(ours / theirs for ours, theirs in pairs)
        cells = [f"{statistics.median(times[c]):.4g}" if c in times else "-" for c in self.columns]
        print(
            f"| {name} | {' | '.join(cells)} | {self.ratios[name]:.2f} | {error:.0e} |", flush=True
        )

    def summarise(self) -> None:
        if ratios := self.ratios.values():
            print(
                f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}"
            )
