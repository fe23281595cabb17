"""Checks and measures the pipelines under halide_c and Halide 21, and prints Markdown tables."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from benchmarks import measurements, pipelines, report, results
from benchmarks.contenders import CONTENDERS

MEASUREMENTS = ["run", "peers", "compile", "warm", "memory", "chain", "layout", "call"]
CORES = len(os.sched_getaffinity(0))
THREAD_VARIABLES = ["HL", "OPENBLAS", "NUMBA"]
# Halide would take many minutes over the longest.
CHAIN_LENGTHS = {"halide": [10, 100], "halide_c": [10, 100, 1000]}
PEERS = {"run": ["halide", "numpy", "cv2", "scipy", "numba"], "layout": []}


def in_new_process(function, *arguments, threads=CORES, cache="off"):
    if sys.stderr.isatty():
        print(f"\033[K{function.__name__}: {arguments[0]}", end="\r", file=sys.stderr)
    variables = {f"{library}_NUM_THREADS": str(threads) for library in THREAD_VARIABLES}
    variables |= {"OPENCV_FOR_THREADS_NUM": str(threads), "HALIDE_C_CACHE": cache}
    with (
        mock.patch.dict(os.environ, variables),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()


class Suite:
    def __init__(self, options):
        self.options = options
        # What is measured once for each compiler uses the first contender that was asked of it.
        self.compilers = {CONTENDERS[who].module: who for who in reversed(options.contenders)}
        self.compiles = {name: {} for name in options.pipelines}

    def sections(self):
        """The name of each on the results page, and its tables."""
        wanted, options = set(self.options.measure), self.options
        if wanted & {"run", "peers"}:
            yield "run", [t for n in options.threads for t in self.run_tables(n, "peers" in wanted)]
        if wanted & {"compile", "warm", "memory"}:
            yield "compile", [*self.compile_tables("warm" in wanted, "memory" in wanted)]
        if "chain" in wanted:
            yield "chain", [self.chain_table()]
        if "layout" in wanted:
            times = in_new_process(measurements.time_layouts, (3000, 2000))
            yield "layout", [report.layout_table(times)]
        if "call" in wanted:
            times = in_new_process(measurements.time_tiny_calls, self.compilers)
            yield "call", [report.call_table(times)]

    def run_tables(self, threads, with_peers):
        options = self.options
        with_peers &= threads == max(options.threads)
        arguments = (options.contenders, threads, options.seconds, with_peers)
        rows = {
            name: in_new_process(measurements.time_runs, name, *arguments, threads=threads)
            for name in options.pipelines
        }
        yield report.run_table(threads, rows)
        if with_peers:
            subject = self.compilers.get("halide_c", options.contenders[0])
            yield report.peer_table(threads, rows, subject)

    def first_results(self, name, with_warm, with_memory):
        """Seconds from one turn of each compiler, and what each needs of memory."""
        seconds, memory = {}, {}
        for module, who in self.compilers.items():
            result = in_new_process(measurements.time_first_result, name, who, with_memory)
            seconds[module] = result["seconds"]
            seconds[f"new {module}"] = result["start"] + result["seconds"]
            if with_memory:
                memory |= {module: result["scratch"], "arrays": result["arrays"]}
        if with_warm and "halide_c" in self.compilers:
            job = (measurements.time_first_result, name, self.compilers["halide_c"], False)
            with tempfile.TemporaryDirectory() as cache:
                in_new_process(*job, cache=cache)
                result = in_new_process(*job, cache=cache)
            seconds["warm"] = result["start"] + result["seconds"]
        return seconds, memory

    def compile_tables(self, with_warm, with_memory):
        memory = {name: {} for name in self.compiles}
        for turn in range(self.options.turns):
            for name, best in self.compiles.items():
                seconds, needs = self.first_results(name, with_warm, with_memory and turn == 0)
                best |= {key: min(time, best.get(key, time)) for key, time in seconds.items()}
                memory[name] |= needs
        yield report.compile_table(self.compiles)
        yield report.new_process_table(self.compiles)
        if with_memory:
            yield report.memory_table(memory)

    def chain_table(self):
        return report.chain_table(
            {
                module: {str(n): in_new_process(measurements.time_chain, n, who) for n in lengths}
                for module, lengths in CHAIN_LENGTHS.items()
                if (who := self.compilers.get(module))
            }
        )


def parse_options():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)

    def add_list(short, long, choices):
        parser.add_argument(
            short,
            long,
            nargs="+",
            choices=choices,
            default=choices,
            metavar="NAME",
            help=", ".join(choices),
        )

    add_list("-p", "--pipelines", pipelines.NAMES)
    add_list("-c", "--contenders", list(CONTENDERS))
    add_list("-m", "--measure", MEASUREMENTS)
    parser.add_argument("-t", "--threads", nargs="+", type=int, default=sorted({1, CORES}))
    parser.add_argument(
        "-s", "--seconds", type=float, default=0.4, help="of timing for each contender"
    )
    parser.add_argument("--turns", type=int, default=5, help="at compiling, for each compiler")
    options = results.parse(parser)
    if options.turns < 1:
        parser.error("--turns must be at least 1")
    if options.docs and (options.pipelines, options.contenders) != (pipelines.NAMES, [*CONTENDERS]):
        parser.error("--docs needs every pipeline and contender")
    return options


def main():
    options = parse_options()
    for name, tables in Suite(options).sections():
        print("\033[K" * sys.stdout.isatty(), end="")
        results.publish(options, name, tables, PEERS.get(name, ["halide"]))


if __name__ == "__main__":
    main()
