"""Draws chains in which each link uses the last several times, and checks that compiling them takes
work in proportion to their length. A pass that walks such a graph as a tree takes for ever.

Work is counted in the compiler's steps, so a verdict is the same on any machine.
"""

import random
import signal
from typing import Any

import numpy as np

import halide_c as hl
from halide_c import _native

CHECKED, SHORT, LONG = 10, 24, 96  # Links.
# Twice in proportion: the costs of analyses that look only so deep are still levelling off.
MOST_GROWTH = 2 * LONG / SHORT
VARIANTS = 2  # Growth within this many times that must recur in a longer chain to count.
PATIENCE = 20  # Processor seconds, for LONG links.
SHAPE = (9, 37)

# Each link sets two coordinates `u` and `v`, two values `a` and `b`, or two conditions `c` and `d`.
COORDINATES = [
    "(2 * u + v) % 256",
    "(u + v) % 61",
    "(u + v) / 2",
    "(3 * u - v) / 4 + 1",
    "hl.min(u, v + 1)",
    "hl.max(u - 1, v)",
    "hl.min(u, v) + hl.max(u, v) / 2 - u / 2",
    "hl.clamp(u + v - i, 0, 50)",
    "hl.clamp(u, v - 3, v + n)",
    "hl.select(u < v, u + 1, v - 1)",
    "hl.select(c, u, v)",
    "hl.i32(hl.abs(u - v))",
    "(u * v + i) % 53",
    "(u + v) % n",
    "(u ^ v) & 63",
    "hl.i32(hl.f32(u) * 0.4 + hl.f32(v) * 0.5)",
    "table[(u + v) % 64]",
    "hl.likely(u) - v + u",
    "u + v - x",
    "u",
]
VALUES = [
    "a + b",
    "a * b - a",
    "(a + b) / 2",
    "hl.max(a, b) - hl.min(a, b + 1)",
    "hl.select(a < b, a + 1, b)",
    "hl.select(c, a, b)",
    "hl.select(u == i, a, b)",
    "hl.lerp(a, b, 0.25)",
    "hl.cast(image.type(), hl.i16(a) + hl.i16(b))",
    "a + edge[u, v]",
]
CONDITIONS = [
    "c & d",
    "c | d",
    "~(c | ~d)",
    "(c & (u > i)) | d",
    "c & (d & (x + i > y))",
    "c ^ d",
    "hl.select(c, d, a > b)",
    "u < v",
    "(c == d) & (n > i)",
]
THROUGH_FUNCS = "    u, v, a, b, c, d = (hl.lambda_func(x, y, e)[x, y] for e in (u, v, a, b, c, d))"
USES = [
    "f[x, y] = edge[u, v] + a",
    "f[x, y] = image[u % 37, v % 9] + b",
    "f[x, y] = hl.select(c, hl.BoundaryConditions.mirror_image(image)[u, v], a)",
    "f[x, y] = hl.select(c & d, g[x + 1, y], g[x, y + 1] + a)",
    "f[x, y] = g[hl.clamp(u, 0, 40), hl.clamp(v, y - 2, y + 2)]",
    "f[x, y] = hl.BoundaryConditions.constant_exterior(image, 0)[u, v] + g[x, y]",
    "h[x, y] = a + edge[u, v]; f[x, y] = h[x - 1, y] + h[x + 1, y + 1]",
    "h[x, y] = c; r.where(h[r.x, r.y]); f[x, y] = a; f[x, y] += g[x + r.x, y + r.y]",
    "h[x, y] = u; f[x, y] = b; f[h[r.x, r.y] % 8, r.y] += 1",
    "f[x, y] = a + hl.sum(edge[u + r.x, v + r.y])",
]
SCHEDULES = [
    "",
    "",
    "f.vectorize(x, 8)",
    "f.vectorize(x, 16).parallel(y); g.compute_root()",
    "f.unroll(y, 2).vectorize(x, 4); g.compute_root().vectorize(x, 8)",
    "f.split(x, x, t, 8); g.compute_root().bound_extent(x, 64)",
    "f.specialize(n == 7).vectorize(x, 8)",
]
# Only for Funcs with no update.
PLACEMENTS = [
    "g.compute_at(f, y); f.vectorize(x, 8)",
    "g.store_root().compute_at(f, y).unroll(x, 2)",
]
SOURCES = {"host": "llvm", "host-opencl": "opencl", "host-cuda": "ptx"}


def draw_chain(seed: str) -> str:
    """A script that defines `f`, its inputs and `options`, given `hl`, `np` and `length`."""
    dice = random.Random(f"growth-{seed}")
    kinds = [("u, v", COORDINATES), ("a, b", VALUES), ("c, d", CONDITIONS)]
    links = [
        f"    {names} = {dice.choice(rules)}, {dice.choice(rules)}"
        for names, rules in dice.choices(kinds, [3, 2, 2], k=dice.randint(1, 3))
    ]
    links += [THROUGH_FUNCS] * (dice.random() < 0.2)
    use = dice.choice(USES)
    schedule = dice.choice(SCHEDULES + PLACEMENTS * ("g[" in use and "+=" not in use))
    target = dice.choice([*SOURCES, "host"]) if not schedule else "host"
    lines = [
        'x, y, t = hl.vars("x y t")',
        f"dtype = {dice.choice(['float32', 'uint8', 'int32'])!r}",
        "image = hl.ImageParam(hl.Buffer(np.zeros(1, dtype)).type(), 2)",
        "table, n = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32))",
        "edge, r = hl.BoundaryConditions.repeat_edge(image), hl.RDom([(0, 3), (0, 2)])",
        "f, g, h = hl.Func(), hl.lambda_func(x, y, edge[x, y] * 3), hl.Func()",
        "u, v, a, b, c, d = x + 0, y + 0, edge[x, y], edge[x + 1, y], x > 2, y < n",
        "for i in range(length):",
        *links,
        use,
        schedule,
        f"options = dict(target={target!r}, fast_math={dice.random() < 0.2})",
    ]
    return "\n".join(lines)


def _kernel(script: str, length: int, **overrides: Any) -> tuple[Any, tuple[Any, ...]]:
    scope: dict[str, Any] = {"hl": hl, "np": np, "length": length}
    exec(script, scope)
    inputs = [scope[name] for name in ("image", "table", "n")]
    image = np.arange(SHAPE[0] * SHAPE[1]).reshape(SHAPE) % 7
    arguments = image.astype(scope["dtype"]), np.arange(64, dtype=np.int32)[::-1], 7
    return hl.jit(scope["f"], inputs, **scope["options"] | overrides), arguments


def _steps(script: str, length: int) -> int:
    kernel, arguments = _kernel(script, length)
    language = next(kind for target, kind in SOURCES.items() if f"{target!r}" in script)
    before = _native.step_count()
    kernel.source(language, *arguments, shape=SHAPE)
    return _native.step_count() - before


def _result(script: str, target: str) -> Any:
    kernel, arguments = _kernel(script, CHECKED, target=target, fast_math=False)
    return kernel(*arguments, shape=SHAPE)


def _give_up(*_: object) -> None:
    raise TimeoutError


def fault(script: str) -> str | None:
    """What is wrong, if anything. Coordinates that outgrow 32 bits are rightly refused."""
    earlier = signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        result, expected = _result(script, "host"), _result(script, "host-reference")
        lengths = SHORT, LONG
        short, long = (_steps(script, length) for length in lengths)
        # Bounds that outgrow 32 bits on the way have a second variant lowered, which is one jump.
        if MOST_GROWTH * short < long < VARIANTS * MOST_GROWTH * short:
            lengths = LONG, LONG * LONG // SHORT
            signal.setitimer(signal.ITIMER_PROF, PATIENCE * LONG / SHORT)
            short, long = long, _steps(script, lengths[1])
    except TimeoutError:
        return "It ran out of time"
    except hl.HalideError as error:
        return None if type(error) is hl.BoundsError and "overflow" in str(error) else repr(error)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)
    if long > MOST_GROWTH * short:
        return f"{lengths[0]} links take {short} steps, and {lengths[1]} take {long}"
    return None if np.array_equal(result, expected, equal_nan=True) else "A wrong result"
