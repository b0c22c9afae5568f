"""Runs clang-tidy on every source file of a build, skipping those that passed as they are now."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-19"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ocellus-tidy"


def fingerprint(entry: dict[str, str], settings: bytes) -> str:
    """A hash of the file with all that it includes, wherever the checkout lies."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    text = subprocess.check_output(
        [*command, "-E", "-P", "-C", "-fdirectives-only"], cwd=entry["directory"]
    )
    contents = settings + entry["command"].encode() + text
    return hashlib.sha256(contents.replace(bytes(ROOT), b"")).hexdigest()


def passes(entry: dict[str, str], build: Path, settings: bytes) -> bool:
    stamp = CACHE / fingerprint(entry, settings)
    if stamp.exists():
        return True
    # libstdc++ 12's stable_sort calls a function that it deprecates, which clang then reports.
    # The commands are GCC's, and name warnings that clang does not have.
    quiet = [f"--extra-arg=-Wno-{w}" for w in ("deprecated-declarations", "unknown-warning-option")]
    command = [TIDY, "--quiet", *quiet, "-p", str(build), entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    # Of the generated files, only the batches hold code that we wrote.
    entries = [
        entry
        for entry in entries
        if build not in Path(entry["file"]).parents or Path(entry["file"]).parent.name == "Unity"
    ]
    settings = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output([TIDY, "--version"])
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: passes(entry, build, settings), entries))
    print(f"clang-tidy: {results.count(True)} of {len(results)} translation units are clean")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
