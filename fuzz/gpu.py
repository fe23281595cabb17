"""Random GPU schedules: the usual directives, and then some loops are given to a device."""

from fuzz.draft import Draft, Loop, Source, Stage
from fuzz.loops import LoopScheduler
from fuzz.schedules import Path, Scheduler

BLOCKS, THREADS = ("gpu_blocks", "gpu_grid"), ("gpu_threads", "gpu_lanes")


def _count(path: Path, kinds: tuple[str, ...]) -> int:
    return sum(site.kind in kinds for site in path)


class GpuLoopScheduler(LoopScheduler):
    """Draws the loops of a stage that is computed inside `path`."""

    def __init__(
        self, draft: Draft, stage: Stage, path: Path, *, is_update: bool, is_output: bool
    ) -> None:
        super().__init__(draft, stage, is_update=is_update, is_output=is_output)
        self.path = path
        self.is_in_kernel = _count(path, BLOCKS + THREADS) > 0
        self.wants_gpu = not _count(path, ("vectorize", "gpu_lanes")) and draft.chance(0.8)

    def _parallelize(self) -> None:
        if not self.wants_gpu and not self.is_in_kernel:
            super()._parallelize()

    def _candidates(self) -> list[Loop]:
        """The loops that may run side by side, and are outside every vectorized one."""
        loops = self.stage.loops
        first = max((i for i, loop in enumerate(loops) if loop.kind == "vectorize"), default=0)
        return [loop for loop in self._serial(unordered=True) if loops.index(loop) >= first]

    def _give(self, loop: Loop, kind: str) -> None:
        loop.kind = kind
        if kind == "gpu_grid" and self.draft.chance(0.8):
            self._note(f"gpu_grid({loop.name}, {{}})", self.draft.random.randint(1, 3))
        else:
            self._note(f"{kind}({loop.name})")

    def _grid_stride(self, loops: list[Loop]) -> None:
        """The loops are adjacent, so that the new ones gather just inside them."""
        pick = self.draft.random.choice
        sizes, ilp = [pick([1, 3, 4, 8]) for _ in loops], pick([1, 2, 3]) if self.copies < 16 else 1
        blocks = pick([None, [pick([1, 2, 3]) for _ in loops]])
        names = ", ".join(loop.name for loop in loops)
        self._note(f"gpu_grid_stride([{names}], {sizes}, {blocks}, {{}})", ilp)
        at = self.stage.loops.index(loops[0])
        self.stage.loops[at:at] = [Loop("", kind="gpu_threads") for _ in loops]
        for loop in loops:
            loop.kind, loop.extent = "gpu_grid", None

    def _map(self) -> None:
        draft, loops = self.draft, self._candidates()
        if not self.is_in_kernel and loops and draft.chance(0.2):
            at = self.stage.loops.index(loops[0])
            if self.stage.loops[at : at + len(loops[:3])] == loops[:3]:
                self._grid_stride(loops[:3])
                return
        if loops and draft.chance(0.2 if self.is_in_kernel else 0.7):
            self.split(draft.random.choice(loops), draft.random.choice([2, 3, 4, 8]))
        loops = [] if self.blends else [loop for loop in self._candidates() if draft.chance(0.85)]
        room = min(3 - _count(self.path, THREADS), len(loops))
        cut = room if self.is_in_kernel else draft.random.randint(0, room)
        for loop in loops[:cut]:
            self._give(
                loop, "gpu_lanes" if loop is loops[0] and draft.chance(0.1) else "gpu_threads"
            )
        for loop in [] if self.is_in_kernel else loops[cut : cut + 3]:
            self._give(loop, draft.random.choice(BLOCKS))

    def draw(self) -> None:
        """Also gives the stage to the device, most of the time."""
        super().draw()
        if self.wants_gpu and not self.blends:
            self._map()
        if self.wants_gpu and all(loop.kind not in BLOCKS + THREADS for loop in self.stage.loops):
            self._note("gpu_single_thread()")
            self.stage.loops.append(Loop("hl.Var.outermost()", kind="gpu_threads"))


class GpuScheduler(Scheduler):
    """Keeps producers and their storage where a kernel can have them."""

    SHARED_KINDS = (*Scheduler.SHARED_KINDS, *BLOCKS, *THREADS)

    def _loop_scheduler(self, func: Source, index: int, path: Path) -> LoopScheduler:
        stage, is_output = func.stages[index], func.region is not None
        return GpuLoopScheduler(self.draft, stage, path, is_update=index > 0, is_output=is_output)

    def _within(self, func: Source, enclosing: Path) -> Path:
        """Nothing is computed between block loops."""
        body = self._uses(func)[0]
        blocks = [i for i, site in enumerate(body) if site.kind in BLOCKS]
        path = super()._within(func, enclosing)
        if blocks and (blocks[0] < len(path) <= blocks[-1] or self.draft.chance(0.3)):
            return enclosing[: blocks[-1] + 1 if blocks[-1] < len(enclosing) else blocks[0]]
        return path

    def _place(self, func: Source) -> Path | None:
        path = super()._place(func)
        if path and _count(path, BLOCKS + THREADS) and self.draft.chance(0.15, "storage"):
            self.draft.schedule(f"{func.name}.store_in(hl.MemoryType.GPUShared)")
        fits_texture = 1 <= func.rank <= 3 and not any("64" in kind for kind in func.types)
        if path == () and fits_texture and self.draft.chance(0.3, "storage"):
            self.draft.schedule(f"{func.name}.store_in(hl.MemoryType.GPUTexture)")
        return path
