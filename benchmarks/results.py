"""The results page, docs/results.md. Given `--docs`, each benchmark rewrites its own section.

Run as a program, this redraws the README's figures and chart from the page. Before that it can take
sections from a copy of the page that was written on another machine.
"""

import argparse
import importlib.metadata
import os
import re
import shlex
import sys
from pathlib import Path

from benchmarks import headlines

ROOT = Path(__file__).parent.parent
PAGE, CHART, README = "docs/results.md", "docs/pictures/speed.svg", "README.md"
INSTRUCTION_SETS = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}


def parse(parser, arguments=None):
    """Parses a benchmark's options, with `--docs` among them, and remembers its command."""
    parser.add_argument("--docs", action="store_true", help=f"put the results in {PAGE}")
    arguments = sys.argv[1:] if arguments is None else arguments
    options = parser.parse_args(arguments)
    options.command = " ".join([parser.prog, *map(shlex.quote, arguments)])
    return options


def publish(options, name, parts, peers=(), device=None):
    """Prints tables and paragraphs. Under `--docs`, they become the section that has this name.

    `peers` are the modules whose versions matter, and `device` is the Device that was measured.
    """
    text = "\n\n".join(part.strip() for part in parts)
    print(text, end="\n\n", flush=True)
    if options.docs:
        origin = f"`{options.command}`, on {describe_hardware(device)}{describe_versions(peers)}."
        replace_section(PAGE, name, f"{origin}\n\n{text}")
        write_headlines()


def describe_hardware(device):
    if device and device.kind == "gpu":
        return f"{device.name} with driver {device.driver}, through {device.api}"
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", processor, re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    text = f"{cores} core{'s' * (cores > 1)} of {name[1] if name else os.uname().machine}"
    widest = [title for flag, title in INSTRUCTION_SETS.items() if flag in processor.split()]
    text += f" ({widest[0]})" if widest else ""
    return f"{text}, through {device.platform} {device.driver}" if device else text


def describe_versions(modules):
    installed = importlib.metadata.packages_distributions() if modules else {}
    names = [installed[module][0] for module in modules if module in installed]
    versions = [f"{name} {importlib.metadata.version(name)}" for name in names]
    return f", beside {', '.join(versions)}" if versions else ""


def find_section(text, name):
    """The match's group is all that lies between the section's two markers."""
    found = re.search(rf"<!-- {re.escape(name)} -->\n(.*?)<!-- end -->", text, re.DOTALL)
    if not found:
        raise LookupError(f"The page has no section marked <!-- {name} -->")
    return found


def replace_section(page, name, body):
    text = (ROOT / page).read_text()
    start, end = find_section(text, name).span(1)
    (ROOT / page).write_text(f"{text[:start]}\n{body.strip()}\n\n{text[end:]}")


def read_headlines():
    text = (ROOT / PAGE).read_text()
    return headlines.read(lambda name: find_section(text, name)[1])


def write_headlines():
    found = read_headlines()
    replace_section(README, "headlines", headlines.table(found))
    (ROOT / CHART).write_text(headlines.chart(found))


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m benchmarks.results", description=__doc__)
    parser.add_argument("copy", nargs="?", type=Path, help="another copy of the page")
    parser.add_argument("sections", nargs="*", help="which to take from it")
    options = parser.parse_args(arguments)
    if options.copy and not options.sections:
        parser.error("name the sections to take from the copy")
    for name in options.sections:
        replace_section(PAGE, name, find_section(options.copy.read_text(), name)[1])
    write_headlines()


if __name__ == "__main__":
    main()
