"""Judges a case in another process, so that a crash or a hang is just another verdict."""

import ctypes
import functools
import multiprocessing
import os
import re
import signal
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from fuzz import harness
from fuzz.syntax import Case, source

PR_SET_PDEATHSIG = 1  # Has Linux signal a process when its parent dies.

# Schedules that recompute a great deal would keep the simulator busy for minutes.
SIMULATOR, SIMULATED_SECONDS = "host-simulator", 0.5
# Some of them would keep compiled code busy too. It hangs only if it cannot be interrupted then.
COMPILED_SECONDS = 15
ON_DEVICES = ("host-opencl", "host-cuda")

# Directives after which a pipeline may need larger buffers, or may refuse a region.
WIDENING = re.compile(
    r"RoundUp|ShiftInwards|Predicate[LS]|\.bound|align_bounds|align_extent|fold_storage|compute_with"
)
TOO_LARGE = re.compile(r"expands to more than the limit")
# The limits of the harness and the simulator.
VAST = re.compile(r"The case wants an array|Out of memory .* the simulator would record")
# Plain arithmetic on Vars and Params is rightly refused. In any other, bounds may have been lost.
OVERFLOW = re.compile(
    r"A coordinate in .* would overflow 32 bits: (index\(p\d\)|\B\(|[^\[(])* could be anywhere"
)
# Emulated code is compiled ahead of time, which has fewer variants and so refuses more.
NOT_EMULATED = re.compile(r"ahead of time|<status -")
DEVICE_LIMITS = re.compile(
    r"needs (\d+ threads|\d+ bytes of (local|arguments)|an allocation)|CL_OUT_OF_RES"
    r"|Leave out hardware=True"
)


def _gist(message: str) -> str:
    """The start of a message, less the names, numbers and expressions that shrinking changes."""
    start = re.match(r"Malformed[^:]*:[^:]*|.*?(?=\. |\n|$)", message)
    assert start
    general = re.sub(r"\(case\.py:\d+\)|\b(?:[a-z]+\d[\w$.]*)", "_", start[0])
    return re.sub(r"(?<![:\d])-?\d+", "N", general)[:100]


@dataclass(frozen=True)
class Verdict:
    """How a case ended. Failures with the same summary are taken to have the same cause."""

    is_failure: bool
    summary: str
    detail: str = ""


# Run by a worker. It is given a function to call with the name of each step that it begins.
Check = Callable[[Callable[[str], None]], Verdict]


def _serve(pipe: Connection) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Both compilers print warnings.
    warnings.simplefilter("ignore")
    while True:
        check = pipe.recv()
        try:
            pipe.send(check(pipe.send))
        except Exception as error:
            pipe.send(Verdict(True, f"{type(error).__name__}: {_gist(str(error))}", str(error)))


def _defined(text: str) -> harness.Define:
    namespace: dict[str, harness.Define] = {}
    exec(compile(text, "case.py", "exec"), namespace)
    return namespace["define"]


def _compare(
    oracle: str, targets: tuple[str, ...], text: str, begin: Callable[[str], None]
) -> Verdict:
    def give_up(*_: object) -> None:
        raise TimeoutError

    def report(step: str) -> None:
        is_limited = step == SIMULATOR or step.startswith(harness.BRIEFLY)
        seconds = COMPILED_SECONDS if SIMULATOR not in targets else 0
        signal.setitimer(signal.ITIMER_PROF, SIMULATED_SECONDS if is_limited else seconds)
        begin(step)

    signal.signal(signal.SIGPROF, give_up)
    define = _defined(text)
    check, widens = getattr(harness, f"against_{oracle}"), bool(WIDENING.search(text))
    try:
        try:
            outcome = check(define, targets, report, may_widen=widens)
        except MemoryError as error:
            if VAST.match(str(error)) or harness.is_vast(define, targets[0]):
                return Verdict(False, "too large", str(error))
            if oracle != "reference":
                raise
            # Splits of splits may ask for a tile of thousands of points, where one is needed. The
            # case must then pass with tails that compute nothing extra.
            guarded = _defined(re.sub(r"TailStrategy\.\w+", "TailStrategy.GuardWithIf", text))
            check(harness.with_guarded_tails(guarded), targets, report, may_widen=widens)
            return Verdict(False, "tiles too large", str(error))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except TimeoutError:
        return Verdict(False, "too slow")
    return Verdict(False, *outcome.split(": ", 1))


def _processor_seconds(process: BaseProcess) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Worker:
    """A process that runs one case after another, and is replaced once one has killed it.

    It is forked, and CUDA does not work after a fork, so its parent must never run a pipeline.
    """

    def __init__(self) -> None:
        self.child: BaseProcess | None = None

    def _start(self) -> BaseProcess:
        context = multiprocessing.get_context("fork")
        self.pipe, other_end = context.Pipe()
        child = context.Process(target=_serve, args=(other_end,), daemon=True)
        child.start()
        other_end.close()
        return child

    def _answers(self, child: BaseProcess, patience: float) -> bool:
        """Waits until it has used that much processor time, or none for that long."""
        start = latest = _processor_seconds(child)
        while not self.pipe.poll(patience):
            earlier, latest = latest, _processor_seconds(child)
            if latest - earlier < 0.01 * patience or latest - start > 0.9 * patience:
                return False
        return True

    def run(self, check: Check, patience: float) -> tuple[str, Verdict]:
        """The last step that was begun, and the verdict."""
        child = self.child = self.child or self._start()
        self.pipe.send(check)
        step, verdict = "starting", Verdict(True, "hang")
        try:
            while self._answers(child, patience):
                message = self.pipe.recv()
                if isinstance(message, Verdict):
                    if "CUDA_ERROR" in message.detail:  # Every later call would fail too.
                        self.stop()
                    return step, message
                step = message
        except EOFError:
            child.join()
            code = child.exitcode or 0
            verdict = Verdict(True, f"crash ({signal.Signals(-code).name if code < 0 else code})")
        self.stop()
        return step, verdict

    def stop(self) -> None:
        """Ends the process. The next case starts another."""
        if self.child:
            self.child.kill()
            self.child.join()
            self.pipe.close()
            self.child = None


@dataclass(frozen=True)
class Judge:
    """What cases are compared with, and on which targets."""

    oracle: str  # The harness has a function `against_<oracle>`.
    targets: tuple[str, ...]
    worker: Worker
    patience: float = 150  # Seconds for any one step. The largest cases take a minute to compile.

    def __call__(self, case: Case) -> Verdict:
        """Runs a case."""
        check = functools.partial(_compare, self.oracle, self.targets, source(case))
        step, verdict = self.worker.run(check, self.patience)
        if verdict.summary == "too slow" and step in ON_DEVICES:
            self.worker.stop()  # Its kernel may still be running, and would hold up the next case.
        others = tuple(target for target in self.targets if target != SIMULATOR)
        if verdict.summary == "too slow" and step == SIMULATOR and others:
            return replace(self, targets=others)(case)
        if not verdict.is_failure:
            return verdict
        if step == "halide":
            return Verdict(False, "halide failed", verdict.detail)
        if verdict.summary.startswith("DeviceError") and DEVICE_LIMITS.search(verdict.detail):
            return Verdict(False, "past a device's limit", verdict.detail)
        if step in harness.EMULATED and NOT_EMULATED.search(verdict.detail):
            return Verdict(False, "cannot be emulated", verdict.detail)
        if TOO_LARGE.search(verdict.detail) and (self.oracle != "automatic" or step == "defining"):
            return Verdict(False, "too large", verdict.detail)
        if OVERFLOW.match(verdict.detail):
            return Verdict(False, "a coordinate overflows", verdict.detail)
        if verdict.summary == "hang" and step in ON_DEVICES:  # Building is slow.
            return Verdict(False, "too slow")
        return replace(verdict, summary=f"{step}: {verdict.summary}")

    def script(self, case: Case, verdict: Verdict) -> str:
        """A program that fails as the case did, and needs nothing from this folder."""
        text = source(case)
        heading = "".join(f"# {line}\n" for line in [verdict.summary, *verdict.detail.splitlines()])
        support = Path(harness.__file__).read_text().split("\n", 1)[1]
        widens = bool(WIDENING.search(text))
        call = f"against_{self.oracle}(define, {self.targets}, print, may_widen={widens})"
        return f"{heading}{text}\n{support}\n\nprint({call})\n"
