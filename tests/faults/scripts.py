"""Runs this folder's scripts, each in a process of its own, and builds their faults."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def start(script, *arguments, **variables):
    environment = {**os.environ, "PYTHONPATH": ROOT, **variables}
    command = [sys.executable, HERE / script, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output_of(process):
    """What a script prints. It must succeed."""
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0
    return output.strip()


def run(script, *arguments, **variables):
    return output_of(start(script, *arguments, **variables))


def build_library(source, path, *flags):
    subprocess.run(["cc", "-shared", "-fPIC", *flags, HERE / source, "-o", path], check=True)
    return path
