"""What every suite of the benchmark is given."""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cases
from runners import Ocellus


@dataclass
class Settings:
    shared: Path
    exported: Path
    programs: Path
    device: str
    rounds: int
    only: Sequence[str] = ()
    tune: float = 0
    peer: bool = True
    baseline: Path | None = None
    estimates: bool = True
    clip: Path | None = None

    def takes(self, row: str) -> bool:
        return not self.only or any(part in row for part in self.only)

    def module(self) -> Any:
        """The Python module that was built with the programs."""
        sys.path.insert(0, str(self.programs.parent / "python"))
        return importlib.import_module("ocellus")

    def photos(self, first: int = 0) -> list[Path]:
        return [
            self.shared / "images" / name for name in cases.PHOTOS[first:] + cases.PHOTOS[:first]
        ]

    def ocellus(self, model: Path, *options: str, conversion: Sequence[str] = ()) -> Ocellus:
        return Ocellus(
            self.programs, model, "--device", self.device, *options, conversion=conversion
        )

    def tuned(self, model: Path, inputs: list[cases.Array], *options: str) -> Ocellus:
        ocellus = self.ocellus(model, *options)
        ocellus.run(*inputs)
        ocellus.report("--tune", "--tune-seconds", str(self.tune))
        return ocellus
