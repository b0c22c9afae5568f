"""Prints one line that says how many tests passed, and why the others were skipped. Its arguments
are the JUnit files that GoogleTest and pytest wrote."""

import re
import sys
from collections import Counter
from xml.etree import ElementTree

MOST_REASONS = 5


def summarise(files: list[str]) -> str:
    cases = [case for file in files for case in ElementTree.parse(file).iter("testcase")]
    skips = [skip for case in cases if (skip := case.find("skipped")) is not None]
    # GoogleTest starts with a line that has the file's name.
    texts = (re.sub(r"^\S+:\d+\n", "", skip.get("message", "")).strip() for skip in skips)
    reasons = Counter(text.partition("\n")[0] for text in texts)
    line = f"{len(cases) - len(skips)} tests passed, and {len(skips)} were skipped"
    # The real models come first, however few tests they have.
    order = sorted(reasons, key=lambda reason: ("OCELLUS_MODELS" not in reason, -reasons[reason]))
    parts = [f"{reasons[reason]}: {reason}" for reason in order[:MOST_REASONS]]
    if others := sum(reasons[reason] for reason in order[MOST_REASONS:]):
        parts.append(f"{others}: other reasons")
    return f"{line} ({'; '.join(parts)})" if parts else line


if __name__ == "__main__":
    print(summarise(sys.argv[1:]))
