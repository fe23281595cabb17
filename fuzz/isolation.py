"""Judges a case in a process of its own, so that a crash or a hang is just another verdict."""

import multiprocessing
import os
import re
import signal
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from fuzz import harness
from fuzz.syntax import Case, source

# Directives after which a pipeline may need larger buffers, or may refuse a region.
WIDENING = re.compile(
    r"RoundUp|ShiftInwards|Predicate[LS]|\.bound|align_bounds|align_extent|fold_storage|compute_with"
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


@dataclass(frozen=True)
class Judge:
    """What cases are compared with, and on which targets."""

    oracle: str  # "reference" or "halide".
    targets: tuple[str, ...]
    patience: float = 20  # Seconds for any one step.

    def _work(self, text: str, pipe: Connection) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Both compilers print warnings.
        namespace: dict[str, Any] = {}
        try:
            exec(compile(text, "case.py", "exec"), namespace)
            check = getattr(harness, f"against_{self.oracle}")
            outcome = check(
                namespace["define"], self.targets, pipe.send, may_widen=bool(WIDENING.search(text))
            )
            pipe.send(Verdict(False, *outcome.split(": ", 1)))
        except Exception as error:
            pipe.send(Verdict(True, f"{type(error).__name__}: {_gist(str(error))}", str(error)))

    def __call__(self, case: Case) -> Verdict:
        """Runs a case."""
        context = multiprocessing.get_context("fork")
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=self._work, args=(source(case), writer))
        child.start()
        writer.close()
        step, verdict = "starting", Verdict(True, "hang")
        try:
            while reader.poll(self.patience):
                message = reader.recv()
                if isinstance(message, Verdict):
                    verdict = message
                    break
                step = message
        except EOFError:
            child.join()
            code = child.exitcode or 0
            verdict = Verdict(True, f"crash ({signal.Signals(-code).name if code < 0 else code})")
        finally:
            child.kill()
            child.join()
            reader.close()

        if not verdict.is_failure:
            return verdict
        if step == "halide":
            return Verdict(False, "halide failed", verdict.detail)
        if verdict.summary == "hang" and step.startswith("host-") and self.targets != ("host",):
            return replace(self, targets=("host",))(case)  # The interpreters may just be slow.
        return replace(verdict, summary=f"{step}: {verdict.summary}")

    def script(self, case: Case, verdict: Verdict) -> str:
        """A program that fails as the case did, and needs nothing from this folder."""
        text = source(case)
        heading = "".join(f"# {line}\n" for line in [verdict.summary, *verdict.detail.splitlines()])
        support = Path(harness.__file__).read_text().split("\n", 1)[1]
        widens = bool(WIDENING.search(text))
        call = f"against_{self.oracle}(define, {self.targets}, print, may_widen={widens})"
        return f"{heading}{text}\n{support}\n\nprint({call})\n"
