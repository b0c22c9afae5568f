"""Runs clang-tidy on every source file of a build, skipping those that passed as they are now.

Most of its time goes on the standard headers, so the files of a folder are checked as one.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-19"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ocellus-tidy"


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    stamp: Path
    """Exists once the file has passed with all that it includes, wherever the checkout lies."""


def is_test_batch(path: Path) -> bool:
    return path.parent.name == "Unity"


def read_source(entry: dict[str, str], settings: bytes) -> Source:
    command = shlex.split(entry["command"])
    compiler, *flags = command[: command.index("-o")]
    text = subprocess.check_output(
        [compiler, *flags, "-E", "-P", "-C", "-fdirectives-only", entry["file"]]
    )
    contents = settings + entry["command"].encode() + text
    fingerprint = hashlib.sha256(contents.replace(bytes(ROOT), b"")).hexdigest()
    return Source(Path(entry["file"]), tuple(flags), CACHE / fingerprint)


def find_faults(path: Path, flags: tuple[str, ...]) -> str:
    command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(path), "--", *flags]
    # libstdc++ 12's stable_sort calls a function that it deprecates, which clang then reports.
    command.append("-Wno-deprecated-declarations")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    return result.stdout or result.stderr or f"{path}: {TIDY} ended with {result.returncode}"


def check(sources: list[Source]) -> None:
    """Stamps those that pass. They all have the same flags."""
    if len(sources) > 1:
        with tempfile.NamedTemporaryFile("w", suffix=".cpp") as batch:
            batch.writelines(f'#include "{source.path}"\n' for source in sources)
            batch.flush()
            faults = find_faults(Path(batch.name), sources[0].flags)
        if not faults:
            for source in sources:
                source.stamp.touch()
            return
        print(f"Checking a folder file by file, after: {faults.splitlines()[0]}", flush=True)
    for source in sources:
        if faults := find_faults(source.path, source.flags):
            print(faults, flush=True)
        else:
            source.stamp.touch()


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    entries = [
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if build not in Path(entry["file"]).parents or is_test_batch(Path(entry["file"]))
    ]
    settings = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output([TIDY, "--version"])
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sources = list(pool.map(lambda entry: read_source(entry, settings), entries))
        groups = defaultdict(list)
        for source in sources:
            if not source.stamp.exists():
                place = source.path if is_test_batch(source.path) else source.path.parent
                groups[place, source.flags].append(source)
        list(pool.map(check, groups.values()))
    clean = sum(source.stamp.exists() for source in sources)
    print(f"clang-tidy: {clean} of {len(sources)} translation units are clean")
    sys.exit(0 if clean == len(sources) else 1)


if __name__ == "__main__":
    main()
