"""Spoils a valid case with the mistakes that people make, and some that they would not."""

import random
import re
from typing import NamedTuple

from fuzz.syntax import TYPES, Case, Node

NUMBERS = """0 1 -1 2 17 255 1024 65536 10**6 2**30 2**31-1 2**31 -(2**31) 2**40 2**63 -(2**63)
    10**30 0.5 1e39 float("nan") float("inf") True None "4" [] x""".split()  # noqa: SIM905
NAMES = ["", "x", "f0", "r0.x", "a b", "a.b", "1", "%s%n", "*/", "\\", '"', "\n", "\0", "é", "int"]
NAMES += ["f0$1", "_0", "__outermost", "\udc80", "n" * 5000]
DIRECTIVES = """compute_root() compute_inline() store_root() hoist_storage_root() memoize() async_()
    compute_at(F,V) store_at(F,V) hoist_storage(F,V) compute_with(F,V) in_(F) clone_in(F) in_()
    vectorize(V) unroll(V) parallel(V) serial(V) rename(V,V) fuse(V,V,V) reorder(V,V) split(V,V,V,N)
    gpu_blocks(V) gpu_threads(V) gpu_lanes(V) gpu_single_thread() atomic() atomic(True)
    allow_race_conditions() fold_storage(V,N) bound(V,N,N) bound_extent(V,N) bound_storage(V,N)
    align_bounds(V,N,N) align_storage(V,N) ring_buffer(N) prefetch(F,V,V,N) specialize(p0>N)
    specialize_fail("no") trace_stores() trace_loads() trace_realizations() update().rfactor(V,V)
    store_in(hl.MemoryType.Register) store_in(hl.MemoryType.GPUShared) update().vectorize(V,N)
    store_in(hl.MemoryType.GPUTexture) set_estimate(V,N,N)""".split()  # noqa: SIM905

FUNC = r"(?<![\w.\"])(?:f|in|b|w|t|e)\d+\b"
VARIABLE = r"(?<![\w.\"])(?:[xyc]|r?u\d+|r\d+\.[xy]|p\d)\b"
NUMBER = r"(?<![\w.\"])-?\d+\b(?!\.)"
NAME = r'"(?:f|in|r|p)\d+"'
TYPE = r"hl\.(?:U?Int|Float|Bool)\(\d*\)"
CAST = r"hl\.[uif]\d+\b"
OPERAND = r", [^,()\[\]]+(?=[,)\]])"


class Line(NamedTuple):
    """A line of a case, and what it was before any mistake."""

    kind: str
    text: str
    right: str


class Spoiler:
    """Changes a case's lines, as text."""

    def __init__(self, seed: str, case: Case) -> None:
        self.random = random.Random(seed)
        self.lines = [Line(line.kind, str(line), str(line)) for line in case]
        whole = "\n".join(line.text for line in self.lines)
        self.replacements = {
            FUNC: re.findall(FUNC, whole),
            VARIABLE: [*re.findall(VARIABLE, whole), "x", "hl._", "hl.Var.outermost()"],
            NUMBER: [f"({number})" for number in NUMBERS],
            NAME: [ascii(name) for name in NAMES],
            TYPE: [*TYPES.values(), "hl.Handle()", "hl.BFloat(16)", "hl.Int(32, 4)", "hl.Int(3)"],
            CAST: ["hl.u8", "hl.i64", "hl.f32", "hl.likely", "hl.print", "hl.Expr", "hl.sum", ""],
            OPERAND: ["", ", x, y", ", 0, 0"],
        }

    def _replace(self) -> None:
        pattern = self.random.choice([*self.replacements, FUNC, VARIABLE, NUMBER])
        places = [
            (i, match)
            for i, line in enumerate(self.lines)
            for match in re.finditer(pattern, line.text)
            if not line.text.startswith("io.output") or pattern == FUNC
        ]
        if places:
            i, match = self.random.choice(places)
            new = self.random.choice(self.replacements[pattern])
            text = match.string[: match.start()] + new + match.string[match.end() :]
            if _parses(text):
                self.lines[i] = self.lines[i]._replace(text=text)

    def _move(self) -> None:
        """Drops, repeats or moves a line."""
        at = self.random.randrange(len(self.lines))
        line = self.lines.pop(at) if self.random.random() < 0.2 else self.lines[at]
        if self.random.random() < 0.9:
            self.lines.insert(self.random.randint(0, len(self.lines)), line)

    def _direct(self) -> None:
        """Adds any directive at all."""
        pick = self.random.choice
        choices = {
            "F": self.replacements[FUNC],
            "V": self.replacements[VARIABLE],
            "N": [*NUMBERS, *"2348" * 8],
        }
        text = re.sub(r"\b[FVN]\b", lambda hole: pick(choices[hole[0]]), f"F.{pick(DIRECTIVES)}")
        self.lines.append(Line("schedule", text, text))

    def spoil(self) -> Case:
        """The case with a few mistakes. Where one is refused, the right line is tried next."""
        for _ in range(self.random.choice([1, 1, 2, 3, 6])):
            self.random.choice([self._replace, self._replace, self._move, self._direct])()
        return tuple(map(_attempt, self.lines))


def _attempt(line: Line) -> Node:
    text = f"with io.forgiving(): {line.text}"
    if line.text != line.right:
        text = f"with io.forgiving() as was_refused: {line.text}\nif was_refused:\n"
        text += f"    with io.forgiving(): {line.right}"
    return Node(line.kind, text.replace("{", "{{").replace("}", "}}"))


def _parses(line: str) -> bool:
    try:
        compile(line, "case.py", "exec")
    except SyntaxError:
        return False
    return True
