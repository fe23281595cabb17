"""Random schedules, mostly legal: consumers first, so that each Func knows where it may go."""

import copy
from dataclasses import dataclass, replace

from fuzz.draft import Draft, Loop, Source, Stage
from fuzz.loops import LoopScheduler


@dataclass(frozen=True)
class Site:
    """A loop that a Func might be computed or stored in."""

    func: str
    stage: int
    variable: str
    kind: str


Path = tuple[Site, ...]  # From the outermost loop inwards. The root is ().


def _handle(func: Source, stage: int) -> str:
    return f"{func.name}.update({stage - 1})" if stage else func.name


def _reads(consumer: Source, name: str) -> bool:
    return any(name in stage.reads for stage in consumer.stages)


def _wrap(draft: Draft, source: Source) -> None:
    """Puts a wrapper or a clone between a source and one or all of its consumers."""
    consumers = [other for other in draft.sources if _reads(other, source.name)]
    if not consumers or not all(consumer.variables for consumer in consumers):
        return
    variables = source.variables
    stages = [Stage([Loop(v) for v in variables], {source.name})]
    name, directive = draft.name("w"), "in_()"
    if source.name not in draft.read_indirectly and draft.chance(0.6):
        consumers = [draft.random.choice(consumers)]
        directive = f"in_({consumers[0].name})"
        if variables and draft.chance(0.4):
            directive, stages = f"clone_in({consumers[0].name})", copy.deepcopy(source.stages)
    draft.schedule(f"{name} = {source.name}.{directive}")
    for stage in (stage for consumer in consumers for stage in consumer.stages):
        stage.reads = {name if read == source.name else read for read in stage.reads}
    wrapper = Source(name, source.rank, source.types, stages, variables)
    draft.sources.insert(draft.sources.index(source) + 1, wrapper)


def _factor(draft: Draft, func: Source, index: int) -> None:
    """Moves an update's work to an intermediate Func, in which one of its RVars is a Var."""
    stage = func.stages[index]
    kept = draft.random.choice([loop for loop in stage.loops if loop.is_reduction])
    if draft.chance(0.6):
        scheduler = LoopScheduler(draft, stage, is_update=True, is_output=False)
        kept = draft.random.choice(scheduler.split(kept))
        scheduler.write(_handle(func, index))
    name, variable = draft.name("t"), draft.name("u")
    draft.schedule(f"{name} = {_handle(func, index)}.rfactor({kept.name}, {variable})")
    variables = (*func.variables, variable)
    loops = [Loop(variable) if loop is kept else copy.copy(loop) for loop in stage.loops]
    stages = [Stage([Loop(v) for v in variables]), Stage(loops, stage.reads, is_associative=True)]
    draft.sources.insert(
        draft.sources.index(func), Source(name, func.rank + 1, func.types, stages, variables)
    )
    func.stages[index] = Stage(
        [kept, *(Loop(v) for v in func.variables)], {name}, is_associative=True
    )


class Scheduler:
    """Places each Func, and draws its stages' loops."""

    # The kinds of loop whose iterations cannot share storage.
    SHARED_KINDS: tuple[str, ...] = ("parallel", "vectorize")

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.bodies: dict[tuple[str, int], list[Path]] = {}  # Where each stage is evaluated.
        self.latest: tuple[Source, Path, LoopScheduler] | None = None  # For compute_with.
        self.shared: dict[Site, Site] = {}  # The leader's loop, for each that a follower shares.
        self.favours_registers = draft.chance(0.1, "registers")

    def _uses(self, func: Source) -> list[Path]:
        return [
            path
            for consumer in self.draft.sources
            for index, stage in enumerate(consumer.stages)
            if func.name in stage.reads
            for path in self.bodies[consumer.name, index]
        ]

    def _depends_on(self, consumer: Source, producer: Source) -> bool:
        return _reads(consumer, producer.name) or any(
            _reads(consumer, between.name) and self._depends_on(between, producer)
            for between in self.draft.sources
        )

    def _enclosing(self, func: Source) -> Path:
        """The loops around every use, as far in as can be named."""
        common: list[Site] = []
        for sites in zip(*self._uses(func), strict=False):
            site = sites[0]
            if len(set(sites)) > 1 or not site.variable:
                break
            if site.kind == "vectorize" and self.draft.chance(0.9):
                break
            common.append(site)
        return tuple(common)

    def _level(self, func: Source, directives: tuple[str, str], path: Path) -> None:
        call = (
            f"{directives[0]}({path[-1].func}, {path[-1].variable})"
            if path
            else f"{directives[1]}()"
        )
        self.draft.schedule(f"{func.name}.{call}")

    def _further_out(self, path: Path) -> Path:
        """Storage cannot be shared across a parallel or vectorized loop."""
        least = max(
            (i + 1 for i, site in enumerate(path) if site.kind in self.SHARED_KINDS),
            default=0,
        )
        return path[: self.draft.random.randint(least, max(least, len(path) - 1))]

    def _within(self, func: Source, enclosing: Path) -> Path:
        return enclosing[: self.draft.random.randint(1, len(enclosing))]

    def _place(self, func: Source) -> Path | None:
        """Chooses where a Func is computed and stored. None leaves it inlined."""
        draft, enclosing = self.draft, self._enclosing(func)
        if enclosing and draft.chance(0.75 if draft.is_stencils else 0.55, "compute_at"):
            path = self._within(func, enclosing)
        elif draft.chance(0.8 if len(func.stages) > 1 else 0.5, "compute_root"):
            path = ()
        else:
            return None
        self._level(func, ("compute_at", "compute_root"), path)
        stored = path
        if path and draft.chance(0.75 if draft.is_stencils else 0.5, "store_at"):
            stored = self._further_out(path)
            self._level(func, ("store_at", "store_root"), stored)
            if func.variables and draft.chance(0.25, "fold"):
                variable = draft.random.choice(func.variables)
                draft.schedule(
                    f"{func.name}.fold_storage({variable}, {{}})",
                    draft.random.choice([4, 8, 12, 16, 32]),
                )
        allocated = stored
        if stored and draft.chance(0.25, "hoist"):
            allocated = self._further_out(stored)
            self._level(func, ("hoist_storage", "hoist_storage_root"), allocated)
        if not draft.portable and not any(site.kind.startswith("gpu") for site in path):
            self._use_runtime(func, is_hoisted=allocated != stored, is_fresh=allocated == path)
        if func.variables:
            self._shape_storage(func)
        return path

    def _use_runtime(self, func: Source, *, is_hoisted: bool, is_fresh: bool) -> None:
        draft = self.draft
        if draft.chance(0.4, "async"):
            draft.schedule(f"{func.name}.async_()")
        if is_hoisted and draft.chance(0.6, "async"):
            draft.schedule(f"{func.name}.ring_buffer({{}})", draft.random.choice([1, 2, 3, 8]))
        if is_fresh and draft.chance(0.15, "memoize"):
            draft.schedule(f"{func.name}.memoize()")

    def _shape_storage(self, func: Source) -> None:
        draft, pick = self.draft, self.draft.random.choice
        order = ", ".join(draft.random.sample(func.variables, len(func.variables)))
        small = pick([2, 3, 4, 8])
        directives: list[tuple[str, float, str, list[int]]] = [
            ("storage", 0.2 * (func.rank > 1), f"reorder_storage({order})", []),
            ("storage", 0.15, "align_storage(@, {})", [small]),
            ("storage", 0.03, "bound_storage(@, {})", [pick([16, 100])]),
            ("storage", 0.1, f"store_in(hl.MemoryType.{pick(['Heap', 'Stack', 'Register'])})", []),
            ("bound", 0.04, "bound(@, {}, {})", [-20, 100]),
            ("bound", 0.04, "bound_extent(@, {})", [pick([16, 80])]),
            ("bound", 0.1, "align_bounds(@, {}, {})", [small, pick([0, 1])]),
            ("bound", 0.1, "align_extent(@, {})", [small]),
        ]
        for feature, probability, text, numbers in directives:
            if draft.chance(probability, feature):
                draft.schedule(f"{func.name}.{text.replace('@', pick(func.variables))}", *numbers)

    def _join_sibling(self, func: Source) -> Path | None:
        """Gives a Func the latest one's place and loops, and fuses the two, if it can."""
        if not self.latest or len(func.stages) > 1:
            return None
        sibling, path, scheduler = self.latest
        names = [
            loop.name for loop in scheduler.stage.loops if loop.name and loop.kind != "vectorize"
        ]
        if not names or sibling.variables != func.variables or self._depends_on(sibling, func):
            return None
        if self._enclosing(func)[: len(path)] != path or not self.draft.chance(0.7, "compute_with"):
            return None
        if func.region is None:
            self._level(func, ("compute_at", "compute_root"), path)
        scheduler.write(func.name)
        func.stages[0].loops = scheduler.stage.loops
        alignment = self.draft.random.choice(["Auto", "AlignStart", "AlignEnd", "NoAlign"])
        last_shared = self.draft.random.choice(names)
        for loop in reversed(scheduler.stage.loops):
            leaders = Site(sibling.name, 0, loop.name, loop.kind)
            self.shared[replace(leaders, func=func.name)] = leaders
            if loop.name == last_shared:
                break
        level = f"{sibling.name}, {last_shared}"
        self.draft.schedule(f"{func.name}.compute_with({level}, hl.LoopAlignStrategy.{alignment})")
        self.latest = None
        return path

    def _loop_scheduler(self, func: Source, index: int, path: Path) -> LoopScheduler:
        stage, is_output = func.stages[index], func.region is not None
        return LoopScheduler(self.draft, stage, is_update=index > 0, is_output=is_output)

    def _specialize(self, handle: str) -> str:
        draft = self.draft
        name, test = draft.name("s"), draft.random.choice(["==", "<", ">"])
        draft.schedule(f"{name} = {handle}.specialize(p0 {test} {{}})", draft.random.randint(1, 4))
        return name

    def _draw_branch(self, func: Source, index: int, path: Path) -> None:
        """A specialization with loops of its own, which it may factor or specialize in turn."""
        draft, stage = self.draft, copy.deepcopy(func.stages[index])
        name = self._specialize(_handle(func, index))
        if draft.chance(0.3):
            name = self._specialize(name)
        rvars = [loop.name for loop in stage.loops if loop.is_reduction]
        if rvars and stage.is_associative and draft.chance(0.5, "rfactor"):
            draft.schedule(f"{name}.rfactor({draft.random.choice(rvars)}, {draft.name('u')})")
            return
        stages = [stage if i == index else other for i, other in enumerate(func.stages)]
        scheduler = self._loop_scheduler(replace(func, stages=stages), index, path)
        scheduler.draw()
        scheduler.write(name)

    def _draw_loops(self, func: Source, path: Path) -> None:
        draft = self.draft
        for index in range(len(func.stages)):
            handle = _handle(func, index)
            has_branch = bool(draft.params) and draft.chance(0.15, "specialize")
            if has_branch:
                self._draw_branch(func, index, path)
            scheduler = self._loop_scheduler(func, index, path)
            scheduler.draw()
            scheduler.write(handle)
            self.latest = (func, path, scheduler) if len(func.stages) == 1 else None
            if draft.params and draft.chance(0.2, "specialize"):
                scheduler.specialized().write(self._specialize(handle))
            if draft.params and draft.chance(0.05, "specialize"):
                draft.schedule(f"{handle}.specialize(p0 > -100)")
                draft.schedule(f'{handle}.specialize_fail("p0 is too small")')
            if has_branch:  # The branches share no loop that a producer could be computed in.
                for loop in func.stages[index].loops:
                    loop.name = ""

    def _keep_in_registers(self, func: Source) -> bool:
        """Computes a few points, all unrolled, so that compilers see which are never written."""
        draft, path = self.draft, self._enclosing(func)
        if not path or not func.variables:
            return False
        self._level(func, ("compute_at", "compute_root"), path)
        for index, stage in enumerate(func.stages):
            for loop in stage.loops:
                unroll = f"{_handle(func, index)}.unroll({loop.name}"
                if not loop.is_reduction and draft.chance(0.4):
                    factor = draft.random.choice([2, 3, 4])
                    draft.schedule(f"{unroll}, {{}}, hl.TailStrategy.RoundUp)", factor)
                draft.schedule(f"{unroll})")
            self.bodies[func.name, index] = [path]
        return True

    def schedule(self, func: Source) -> None:
        """Schedules a Func whose consumers are all scheduled."""
        if self.favours_registers and func.region is None and self._keep_in_registers(func):
            return
        for variable, bounds in zip(func.variables, func.region or [], strict=False):
            if self.draft.chance(0.6 if variable == "c" else 0.12, "bound"):
                self.draft.schedule(f"{func.name}.bound({variable}, {{}}, {{}})", *bounds)
                func.stages[0].loops[func.variables.index(variable)].extent = bounds[1]
        path = self._join_sibling(func)
        if path is None:
            path = () if func.region is not None else self._place(func)
            if path is not None:
                self._draw_loops(func, path)
        for index, stage in enumerate(func.stages):
            sites = (Site(func.name, index, loop.name, loop.kind) for loop in reversed(stage.loops))
            own = tuple(self.shared.get(site, site) for site in sites)
            self.bodies[func.name, index] = self._uses(func) if path is None else [path + own]


def add_schedule(draft: Draft, scheduler_type: type[Scheduler] = Scheduler) -> None:
    """Draws a schedule for the draft's pipeline."""
    for source in list(draft.sources):
        if draft.chance(0.12, "wrap"):
            _wrap(draft, source)
    for func in list(draft.sources):
        for index, stage in enumerate(func.stages):
            reduces = stage.is_associative and any(loop.is_reduction for loop in stage.loops)
            if reduces and draft.chance(0.4, "rfactor"):
                _factor(draft, func, index)
    scheduler = scheduler_type(draft)
    for source in reversed(draft.sources):
        if source.stages:
            scheduler.schedule(source)
