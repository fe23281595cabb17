"""What the generators share: the features that may be used, and what has been drawn so far."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from fuzz.syntax import Node, node

PIPELINE_FEATURES = frozenset(
    [
        "stencils",
        "resample",
        "boundary",
        "update",
        "where",
        "scatter",
        "tuple",
        "gather",
        "select",
        "param",
        "outputs",
        "types",
        "float",
        "math",
        "reduction",
        "likely",
        "layout",
        "mins",
        "sample",
        "extern",
        "undef",
        "swap",
    ]
)
SCHEDULE_FEATURES = frozenset(
    [
        "split",
        "tails",
        "fuse",
        "reorder",
        "tile",
        "vectorize",
        "unroll",
        "parallel",
        "compute_root",
        "compute_at",
        "store_at",
        "hoist",
        "fold",
        "storage",
        "bound",
        "wrap",
        "specialize",
        "compute_with",
        "rfactor",
        "atomic",
        "prefetch",
        "partition",
        "async",
        "memoize",
        "registers",
    ]
)
ALL_FEATURES = PIPELINE_FEATURES | SCHEDULE_FEATURES
VARS = ("x", "y", "c")


@dataclass
class Loop:
    """One loop of a stage. `name` is how the script refers to its variable."""

    name: str
    is_reduction: bool = False
    extent: int | None = None
    kind: str = "serial"
    is_inner: bool = False  # It comes from the inner side of a split.


@dataclass
class Stage:
    """One definition: its loops, innermost first, and the names of what it reads."""

    loops: list[Loop]
    reads: set[str] = field(default_factory=set)
    is_associative: bool = False  # And commutative, on integers, so that order cannot matter.


@dataclass
class Source:
    """A Func or an input."""

    name: str
    rank: int
    types: tuple[str, ...]
    stages: list[Stage] = field(default_factory=list)  # Empty for an input.
    variables: tuple[str, ...] = ()
    region: list[tuple[int, int]] | None = None  # Each min and extent, for an output.


class Draft:
    """A case being drawn."""

    def __init__(self, seed: str, allowed: frozenset[str], *, portable: bool) -> None:
        self.random = random.Random(seed)
        # Leaving features out at random makes the rest meet more often.
        density = self.random.choice([0.4, 0.7, 1.0]) if len(allowed) > 8 else 1.0
        self.features = {name for name in sorted(allowed) if self.random.random() < density}
        # Plain arithmetic on nearby points is what windows slide over, and it compiles quickly.
        self.is_stencils = "stencils" in allowed and self.random.random() < 0.5
        self.oddness = self.random.choice([0.03, 0.03, 0.3]) if self.is_stencils else 0.1
        self.portable = portable  # Only what Halide defines too.
        self.lines: list[Node] = []
        self.sources: list[Source] = []  # Producers first.
        self.read_indirectly: set[str] = set()  # By the hidden Func of an inline reduction.
        self.params: list[Node] = []
        self.taps = 1  # As many as its samples could come to, if each were inlined in the next.
        self._counters: dict[str, Iterator[int]] = defaultdict(itertools.count)

    def chance(self, probability: float, feature: str | None = None) -> bool:
        """True that often, but never for a feature that is off."""
        assert feature is None or feature in ALL_FEATURES
        return (feature is None or feature in self.features) and self.random.random() < probability

    def name(self, prefix: str) -> str:
        """A name not used before."""
        return f"{prefix}{next(self._counters[prefix])}"

    def define(self, text: str, *parts: Node | int) -> None:
        """Adds a line to the algorithm."""
        self.lines.append(node("definition", text, *parts))

    def schedule(self, text: str, *parts: Node | int) -> None:
        """Adds a line to the schedule."""
        self.lines.append(node("schedule", text, *parts))
