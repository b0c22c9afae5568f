"""Takes turns between Ocellus and its peers, and prints a row of the results."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

Timer = Callable[[], float]


def take_turns(timers: dict[str, Timer], rounds: int, pause: float = 0.05) -> dict[str, float]:
    """Each one's median. The pause is for a runtime whose threads spin a while after a run."""
    times: dict[str, list[float]] = {column: [] for column in timers}
    for _ in range(rounds):
        for column, timer in timers.items():
            time.sleep(pause)
            times[column].append(timer())
    return {column: statistics.median(each) for column, each in times.items()}


def print_cells(*cells: object) -> None:
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def print_head(*columns: str) -> None:
    print()
    print_cells(*columns)
    print("|---" * len(columns) + "|")


@dataclass
class Table:
    """The ratio is that of the first column to the faster peer's, as they are printed."""

    title: str
    columns: list[str]
    peer: str
    rounds: int
    other_peer: str = ""
    ratios: dict[str, float] = field(default_factory=dict)
    times: dict[str, dict[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        print_head(self.title, *self.columns, "ratio", "error")

    def add(self, name: str, timers: dict[str, Timer], error: float, tolerance: float) -> None:
        if not error <= tolerance:
            sys.exit(f"{name}: the outputs differ by {error:.2e}, past the {tolerance:.2e} allowed")
        self.print_row(name, take_turns(timers, self.rounds), f"{error:.0e}")

    def print_row(self, name: str, times: dict[str, float], error: str) -> None:
        self.times[name] = times
        printed = {column: f"{each:.4g}" for column, each in times.items()}
        ratio = "-"
        if peers := [float(printed[p]) for p in (self.peer, self.other_peer) if p in printed]:
            self.ratios[name] = float(printed[self.columns[0]]) / min(peers)
            ratio = f"{self.ratios[name]:.2f}"
        print_cells(name, *(printed.get(column, "-") for column in self.columns), ratio, error)

    def summarise(self) -> None:
        if ratios := self.ratios.values():
            print(
                f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}"
            )
