"""How each lap of a loop is run.

| A loop that | Has its laps |
| Records nothing, or too little to gain by it | Run as they were written, after a few |
| Works on each element alone | Fused with each other, up to a limit |
| Reads its last lap's neighbours | Flushed, so that the same pipelines recur; and then replayed |
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from . import graph
from .float_errors import is_trapping
from .jobs import REPLAY_SHARE
from .replay import Recipe, Rehearsal
from .trace import Trace
from .variables import Variables
from .views import NUMBERS, root_of

# The names that a statement reads and assigns. None for one that is not to be replayed.
Mentions: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]] | None

_MOST_STEPS_AT_A_LAP = 100
_IDLE_LAPS = 12  # A loop that records nothing in so many laps goes on as plain Python.
# A loop's account is opened once replays have had time to begin, and soon after must be in credit.
_UNCOUNTED_LAPS, _TRIAL_LAPS = 4, 7
_MANY_LAPS = 48  # So many repay a rehearsal even on small arrays.
_TRIES = 3  # Rehearsals in a row that come to nothing.


class Boundary:
    """What is known of the place before a statement of a loop's body, or after the last."""

    was_clean = False  # Whether nothing was pending here on the last lap.
    numbers: list[Any] | None = None  # Those that the statement read then.
    is_barrier = False  # Whether it has spoiled a rehearsal that began before it.
    recipe: Recipe | None = None
    end = 0  # Of the recipe's statements.
    saved = 0.0  # By the recipe's calls.
    tries, replays = _TRIES, 0

    def __init__(self, mentions: Mentions) -> None:
        self.mentions = mentions


class Site:
    """What one call has learned about a loop, however often it is entered."""

    laps = 0
    is_stepping = False  # Whether its laps end with a flush.

    def __init__(self, statements: Sequence[Mentions] = ()) -> None:
        self.boundaries = [*map(Boundary, statements), Boundary(None)]
        self.assigned = [*{name for each in statements if each for name in each[1]}]


class Loop:
    """One run of a loop."""

    is_idle = is_busy = False
    laps = idle_laps = 0
    length = _MANY_LAPS
    opening_balance = saved_before_rehearsal = 0.0
    resume = 0  # The statements before this have been replayed.
    first: int | None = None  # Of the statements that it is rehearsing.

    def __init__(self, trace: Trace, site: Site, inner: Any = lambda: None) -> None:
        self.trace, self.site, self.account = trace, site, trace.runner.account
        self.start, self.steps, self.chains = next(graph.serials), trace.steps, trace.chains
        self.variables = Variables(inner)
        self.first_roots = self._roots()

    def over(self, items: Any) -> Any:
        """Precedes the first lap of a `for`."""
        if type(items) is range:
            self.length = len(items[:_MANY_LAPS])
        return items

    def count_lap(self) -> bool:
        """Returns whether to run the loop's original body from now on."""
        trace = self.trace
        self.is_busy = trace.steps != self.steps
        self.idle_laps = 0 if self.is_busy else self.idle_laps + 1
        self.steps, self.laps = trace.steps, self.laps + 1
        if self.laps <= _UNCOUNTED_LAPS + 1:
            self.opening_balance = self.account.balance()
        elif self.laps > _TRIAL_LAPS and self.account.balance() < self.opening_balance:
            trace.leave("")
            if trace.journal:
                trace.journal.note_handover("the rest of the loop is quicker unfused, at this size")
            self.is_idle = True
        elif self.idle_laps > _IDLE_LAPS:
            trace.leave("the loop works on single elements or small arrays")
            self.is_idle = True
        return self.is_idle

    def begin_lap(self) -> bool:
        """As `count_lap`, for a loop whose laps may build on each other."""
        self._cut()
        self.count_lap()
        self.resume, self.chains, self.site.laps = 0, self.trace.chains, self.site.laps + 1
        for storage in [*self.trace.pending.values()]:
            storage.is_carried |= storage.written > self.start
        return self.is_idle

    def _cut(self) -> None:
        trace, site = self.trace, self.site
        if self.laps == 1 and trace.pending and not site.is_stepping:
            site.is_stepping = self._reads_what_it_replaces()
        site.is_stepping |= self.laps > 1 and trace.chains > self.chains
        is_long = self.laps and trace.steps - trace.steps_at_flush > _MOST_STEPS_AT_A_LAP
        if (site.is_stepping or is_long) and not trace.is_clean():
            trace.flush()

    def _roots(self) -> list[int]:
        """The id of the array that each assigned variable is a view of."""
        values = self.variables.values(self.site.assigned) if self.site.assigned else ()
        return [id(root_of(each)) if type(each) is np.ndarray else 0 for each in values]

    def _reads_what_it_replaces(self) -> bool:
        """Foresees, after one lap, that the next would need its neighbours. That saves compiles."""
        pending = self.trace.pending
        pairs = zip(self.first_roots, self._roots(), strict=True)
        replaced = {old for old, new in pairs if new in pending}
        storages = [each for each in pending.values() if each.written > self.start]
        values = [v for each in storages for v in (each.base, *(p.value for p in each.patches))]
        return any(
            id(root_of(leaf.data)) in replaced
            and not (node.op.is_pointwise and leaf.data.size == root_of(leaf.data).size)
            for node in graph.in_order([part for value in values for part in value.parts])
            for leaf in node.operands
            if leaf.op is graph.MEMORY
        )

    def needs(self, position: int) -> bool:
        """Precedes each statement of the body, and follows the last. Returns whether to run it."""
        if position < self.resume:
            return False
        trace, here = self.trace, self.site.boundaries[position]
        if here is self.site.boundaries[-1]:
            self._cut()
        if self.first is not None and self._goes_on_rehearsing(position):
            return True
        if trace.rehearsal:  # An outer loop's.
            return True
        was_clean, here.was_clean = here.was_clean, not trace.pending
        if not here.mentions:
            return True
        if here.was_clean and self._replay(here):
            return False
        is_steady = self._is_steady(here) and was_clean and here.was_clean
        if is_steady and here.tries and self._is_worth_rehearsing(here):
            here.tries, here.replays, self.first = here.tries - 1, 0, position
            self.saved_before_rehearsal = self.account.saved
            trace.rehearse(Rehearsal(self.variables), here.mentions[0])
        return True

    def _values(self, here: Boundary) -> list[Any]:
        assert here.mentions
        return self.variables.values(here.mentions[0])

    def _is_steady(self, here: Boundary) -> bool:
        """Whether the statement reads the numbers that it read on the last lap."""
        before = here.numbers
        here.numbers = [value for value in self._values(here) if type(value) in NUMBERS]
        return before == here.numbers

    def _is_worth_rehearsing(self, here: Boundary) -> bool:
        if is_trapping():
            return False
        if self.is_busy:
            return True
        least = self.trace.min_bytes // REPLAY_SHARE
        is_long = self.site.laps + self.length - self.laps >= _MANY_LAPS
        return is_long and any(
            type(v) is np.ndarray and v.nbytes >= least for v in self._values(here)
        )

    def _replay(self, here: Boundary) -> bool:
        trace, recipe = self.trace, here.recipe
        if not recipe or is_trapping() or not recipe.replay(self.variables):
            return False
        self.resume, here.replays, trace.steps = here.end, here.replays + 1, trace.steps + 1
        self.account.note_replay(len(recipe.calls), here.saved)
        if here.replays > _TRIES:
            here.tries = _TRIES
        if trace.journal:
            trace.journal.note_replay([call.function for call in recipe.calls])
        return True

    def _goes_on_rehearsing(self, position: int) -> bool:
        """Ends the rehearsal, unless the statement here is to be part of it."""
        assert self.first is not None
        trace, boundaries = self.trace, self.site.boundaries
        first, last, here = boundaries[self.first], boundaries[position - 1], boundaries[position]
        rehearsal = trace.rehearsal
        if rehearsal and not rehearsal.is_spoiled:
            assert last.mentions
            rehearsal.note_assignments(last.mentions[1])
            # A statement that only writes, as to a border, is taken along. Its check comes free.
            is_wanted = here.mentions and not (trace.is_clean() and here.mentions[1])
            if is_wanted and here.mentions and not here.is_barrier and self._is_steady(here):
                rehearsal.has_large_step &= not trace.is_clean()
                rehearsal.note_reads(here.mentions[0])
                return True
            if here.was_clean and not trace.is_clean():
                trace.flush()
            if trace.is_clean():
                first.recipe, first.end = rehearsal.recipe(), position
                first.saved = self.account.saved - self.saved_before_rehearsal
                first.tries *= bool(first.recipe)
        elif last is first:
            first.tries = 0
        else:
            last.is_barrier, first.tries = True, first.tries + 1
        trace.stop_rehearsing()
        self.first = None
        return False
