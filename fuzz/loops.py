"""Random directives for the loops of one stage, most of them legal."""

from collections.abc import Callable
from dataclasses import replace

from fuzz.draft import Draft, Loop, Stage
from fuzz.syntax import Node

GUARDS = ["GuardWithIf", "Predicate"]
UPDATE_TAILS = [*GUARDS, "RoundUp", "RoundUpAndBlend", "ShiftInwardsAndBlend"]
PURE_TAILS = [*UPDATE_TAILS, "ShiftInwards", "ShiftInwards", "PredicateLoads", "PredicateStores"]
FACTORS = [1, 2, 2, 3, 4, 4, 5, 8, 8, 16]
LANES = [2, 3, 4, 4, 8, 8, 16, 32]
MOST_COPIES = 64  # Of a stage's body, by unrolling and vectorizing together.


class LoopScheduler:
    """Draws directives, keeping `stage.loops` true."""

    def __init__(self, draft: Draft, stage: Stage, *, is_update: bool, is_output: bool) -> None:
        self.draft = draft
        self.stage = stage
        self.is_update = is_update
        self.is_output = is_output
        self.directives: list[tuple[str, tuple[Node | int, ...]]] = []
        self.blends = False
        self.is_atomic = False
        self.copies = 1

    def _note(self, text: str, *parts: Node | int) -> None:
        self.directives.append((text, parts))

    def write(self, handle: str) -> None:
        """Adds the directives to the draft, for the stage that the script calls `handle`."""
        for text, parts in self.directives:
            self.draft.schedule(f"{handle}.{text}", *parts)

    def _serial(self, *, unordered: bool = False) -> list[Loop]:
        loops = [loop for loop in self.stage.loops if loop.kind == "serial"]
        return [
            loop for loop in loops if not (unordered and loop.is_reduction and not self.is_atomic)
        ]

    def _fresh(self, like: Loop, extent: int | None, *, is_inner: bool) -> Loop:
        name = self.draft.name("ru" if like.is_reduction else "u")
        return Loop(name, like.is_reduction, extent, is_inner=is_inner)

    def _tail(self, loop: Loop) -> Node:
        if not self.draft.chance(0.5, "tails"):
            return Node("option", "")
        choices = UPDATE_TAILS if self.is_update else PURE_TAILS
        if loop.is_inner:
            choices = [name for name in choices if name != "PredicateLoads"]
        # An output's buffer seldom has the size that the other strategies need.
        if (
            loop.is_reduction
            or (self.is_update and loop.is_inner)
            or (self.is_output and self.draft.chance(0.75))
        ):
            choices = GUARDS
        name = self.draft.random.choice(choices)
        self.blends |= "Blend" in name
        return Node("option", f", hl.TailStrategy.{name}")

    def _divide(self, loop: Loop, factor: int | None, *, keeps_name: bool) -> tuple[Loop, Loop]:
        extent = -(-loop.extent // factor) if loop.extent and factor else None
        outer = self._fresh(loop, extent, is_inner=loop.is_inner)
        inner = self._fresh(loop, factor, is_inner=True)
        if keeps_name:
            outer.name = loop.name
        at = self.stage.loops.index(loop)
        self.stage.loops[at : at + 1] = [inner, outer]
        return outer, inner

    def split(self, loop: Loop | None = None, factor: int | None = None) -> tuple[Loop, Loop]:
        """Splits a loop, and returns the outer and the inner."""
        loop = loop or self.draft.random.choice(self._serial())
        if not factor and not (self.draft.params and self.draft.chance(0.1)):
            factor = self.draft.random.choice(FACTORS)
        outer, inner = self._divide(loop, factor, keeps_name=self.draft.chance(0.3))
        text = f"split({loop.name}, {outer.name}, {inner.name}, {{}}{{}})"
        self._note(text, factor or self.draft.params[0], self._tail(loop))
        return outer, inner

    def _tile(self) -> None:
        pure = [loop for loop in self._serial() if not loop.is_reduction][:2]
        if len(pure) < 2:
            return
        factors = [self.draft.random.choice(FACTORS) for _ in pure]
        (xo, xi), (yo, yi) = (
            self._divide(v, k, keeps_name=False) for v, k in zip(pure, factors, strict=True)
        )
        names = ", ".join(loop.name for loop in (*pure, xo, yo, xi, yi))
        self._note(
            f"tile({names}, {{}}, {{}}{{}})",
            *factors,
            self._tail(max(pure, key=lambda v: v.is_inner)),
        )
        places = sorted(self.stage.loops.index(loop) for loop in (xi, yi, xo, yo))
        for at, loop in zip(places, (xi, yi, xo, yo), strict=True):
            self.stage.loops[at] = loop

    def _fuse(self) -> None:
        at = self.draft.random.randrange(len(self.stage.loops))
        pair = self.stage.loops[at : at + 2]
        if len(pair) < 2 or pair[0].is_reduction != pair[1].is_reduction:
            return
        inner, outer = pair
        extent = inner.extent * outer.extent if inner.extent and outer.extent else None
        fused = self._fresh(inner, extent, is_inner=inner.is_inner or outer.is_inner)
        self.stage.loops[at : at + 2] = [fused]
        self._note(f"fuse({inner.name}, {outer.name}, {fused.name})")

    def reorder(self) -> None:
        """Names every loop, so that their order is known whatever it was."""
        loops = self.stage.loops
        if len(loops) < 2:
            return
        shuffled = self.draft.random.sample(loops, len(loops))
        if not self.stage.is_associative:
            in_order = (loop for loop in loops if loop.is_reduction)
            shuffled = [next(in_order) if loop.is_reduction else loop for loop in shuffled]
        self.stage.loops = shuffled
        self._note(f"reorder({', '.join(loop.name for loop in shuffled)})")

    def _rename(self) -> None:
        loop = self.draft.random.choice(self.stage.loops)
        name = self.draft.name("ru" if loop.is_reduction else "u")
        self._note(f"rename({loop.name}, {name})")
        loop.name = name

    def _flatten(self, directive: str, factors: list[int], *, keeps_loops: bool = False) -> None:
        """Vectorizes or unrolls, which takes a loop of constant extent."""
        loops = self._serial(unordered=directive == "vectorize")
        if not loops:
            return
        loop = loops[0] if self.draft.chance(0.7) else self.draft.random.choice(loops)
        is_whole = loop.extent is not None and not keeps_loops and self.draft.chance(0.8)
        factor = loop.extent if is_whole and loop.extent else self.draft.random.choice(factors)
        if self.copies * factor > MOST_COPIES:
            return
        self.copies *= factor
        if is_whole:
            self._note(f"{directive}({loop.name})")
        else:
            self._note(f"{directive}({loop.name}, {{}}{{}})", factor, self._tail(loop))
            _, loop = self._divide(loop, factor, keeps_name=True)
            loop.name = ""
        loop.kind = directive

    def _parallelize(self) -> None:
        loops = self._serial(unordered=True)
        if loops and not self.blends:
            loop = loops[-1] if self.draft.chance(0.7) else self.draft.random.choice(loops)
            loop.kind = "parallel"
            self._note(f"parallel({loop.name})")

    def _partition(self) -> None:
        loop = self.draft.random.choice([loop for loop in self.stage.loops if loop.name])
        self._note(
            f"partition({loop.name}, hl.Partition.{self.draft.random.choice(['Never', 'Always'])})"
        )

    def _prefetch(self) -> None:
        if self.stage.reads and self._serial():
            name = self.draft.random.choice(self._serial()).name
            source = self.draft.random.choice(sorted(self.stage.reads))
            self._note(f"prefetch({source}, {name}, {name}, {{}})", self.draft.random.randint(1, 3))

    def _interleave(self) -> None:
        """The usual schedule for colour images: all of a pixel's channels at once."""
        x, y, c = self.stage.loops
        self.stage.loops = [c, x, y]
        self._note("reorder(c, x, y)")
        self._note("unroll(c)")
        c.kind, self.copies = "unroll", 2
        self._flatten("vectorize", LANES)

    def _block(self) -> None:
        """Vectors beside unrolled copies of themselves, whose accesses can become shuffles."""
        pick = self.draft.random.choice
        pure = [loop for loop in self.stage.loops if not loop.is_reduction]
        unrolled, vectorized = pick(pure[:2]), pick([pure[0], *pure[:2]])
        copies, lanes = pick([2, 2, 3, 4, 4, 8]), pick([4, 8, 8, 16])
        steps = [(unrolled, "unroll", copies), (vectorized, "vectorize", lanes)]
        outers: dict[int, Loop] = {}
        for loop, kind, factor in steps:
            outers[id(loop)], inner = self.split(outers.get(id(loop), loop), factor)
            inner.kind = kind
            self._note(f"{kind}({inner.name})")
        self.stage.loops.sort(key=lambda loop: loop.kind == "serial")
        self._note(f"reorder({', '.join(loop.name for loop in self.stage.loops)})")
        self.copies = MOST_COPIES

    def draw(self) -> None:
        """Reshapes the loops, then says how some of them run."""
        draft = self.draft
        if not self.stage.loops:
            return
        channels = self.stage.loops[-1]
        if channels.name == "c" and channels.extent and draft.chance(0.6, "vectorize"):
            self._interleave()
            return
        if not channels.is_reduction and draft.chance(
            0.2 * ("unroll" in draft.features), "vectorize"
        ):
            self._block()
            return
        reshapes: list[tuple[str, Callable[[], object]]] = [
            ("split", self.split),
            ("split", self.split),
            ("tile", self._tile),
            ("fuse", self._fuse),
            ("reorder", self.reorder),
        ]
        for feature, reshape in draft.random.choices(
            reshapes, k=draft.random.choice([0, 1, 2, 3, 5])
        ):
            if feature in draft.features:
                reshape()
        if draft.chance(0.03, "split"):
            self._rename()
        if self.stage.is_associative and draft.chance(0.5, "atomic"):
            self.is_atomic = True
            self._note("atomic()")
        for probability in (0.55, 0.1):
            if draft.chance(probability, "vectorize"):
                self._flatten("vectorize", LANES)
        if draft.chance(0.25, "unroll"):
            self._flatten("unroll", [2, 3, 4])
        if draft.chance(0.3, "parallel"):
            self._parallelize()
        if draft.chance(0.1, "partition"):
            self._partition()
        if draft.chance(0.1, "prefetch"):
            self._prefetch()

    def specialized(self) -> "LoopScheduler":
        """Further directives for a specialization. They keep the names that others compute at."""
        stage = replace(self.stage, loops=[replace(loop) for loop in self.stage.loops])
        other = LoopScheduler(self.draft, stage, is_update=self.is_update, is_output=self.is_output)
        other.copies = self.copies
        if not any(loop.kind == "parallel" for loop in stage.loops):
            other._flatten(
                self.draft.random.choice(["vectorize", "unroll"]), [2, 4], keeps_loops=True
            )
        return other
