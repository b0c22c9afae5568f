"""The program that a described device would be given, and what a compiler makes of its kernels."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# A kernel's body follows its description, and an entry point may follow an attribute.
PART = re.compile(
    r"(?=\n// .*\n#define NAME)|(?=\n__attribute__.*\nKERNEL\()|(?<=\n)(?=\nKERNEL\()"
)


@dataclass
class Usage:
    registers: int
    spills: int
    """In its compiler's unit. Arrays that a kernel keeps in memory count too."""
    instructions_for_product: float | None = None


@dataclass
class Program:
    source: str
    options: list[str]
    schedules: dict[str, str]
    convolutions: list[str]

    def alone(self, kernel: str) -> str:
        """The source with one entry point, and the bodies that it calls."""
        helpers, *parts = PART.split(self.source)
        (entry,) = (part for part in parts if f") {kernel}(" in part)
        called = set(re.findall(r"\b(k\d+_)run\(", entry))
        bodies = [part for part in parts if any(f"NAME(part) {k}##" in part for k in called)]
        return "".join([helpers, *bodies, entry])


def make_program(tool: Path, model: Path, device: str, precision: str, family: str) -> Program:
    answer = json.loads(run(tool, model, device, precision, family))
    exact = ["-cl-fp32-correctly-rounded-divide-sqrt"] * answer["divides_exactly"]
    kernels = answer["kernels"]
    return Program(
        answer["source"],
        ["-cl-std=CL1.2", "-w", *exact],
        {name: kernel["schedule"] for name, kernel in kernels.items()},
        [name for name, kernel in kernels.items() if kernel["is_convolution"]],
    )


def run(*words: object) -> str:
    """All that the command prints."""
    command = [str(word) for word in words]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode != 0:
        raise SystemExit(f"{Path(command[0]).name} failed:\n{result.stdout[-4000:]}")
    return result.stdout
