"""Prints the findings in a folder of sanitizers' reports that are ours, and fails if there are any.

Python, LLVM, OpenCL drivers and the compilers that the tests start all leak a little as they exit.
So a leak counts only if our code made the allocation, and any other fault if our code is in it.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

OUR_FRAME = r"(?:\S*/)?(?:csrc|pyext)/\S+:\d+"
OUR_LEAK = re.compile(rf"^\s+#1 .* {OUR_FRAME}", re.MULTILINE)


def findings(report: str) -> Iterator[str]:
    """Those in one process's report."""
    errors, *leaks = re.split(r"^(?=(?:Direct|Indirect) leak of)", report, flags=re.MULTILINE)
    if re.search(OUR_FRAME, errors):
        yield errors
    yield from (leak for leak in leaks if leak.startswith("Direct") and OUR_LEAK.search(leak))


def main(folder: str) -> int:
    """Returns the exit status."""
    found = [each for path in Path(folder).iterdir() for each in findings(path.read_text())]
    places = {tuple(re.findall(OUR_FRAME, each)[:6]): each for each in found}
    counts = Counter(tuple(re.findall(OUR_FRAME, each)[:6]) for each in found)
    for place, text in places.items():
        print(f"{counts[place]} like this:\n{text}")
    print(f"The sanitizers found {len(places)} faults in our code.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
