"""Draws NumPy functions, with views, writes, loops and steps that only NumPy can do.

Each statement is run as it is drawn, so the next can suit the shapes and dtypes that there are. A
statement that raises is dropped, or now and then kept, to show that earlier writes have happened.

Float sums and transcendentals need only be close to NumPy's. They go to the list `rough`, and no
later statement reads them.
"""

import linecache
import random
import textwrap
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

ARGUMENTS = ("a", "b", "c")
DTYPES = ["float64"] * 5 + ["float32"] * 3 + ["int64", "int32", "int16", "int8", "uint8", "uint8"]
DTYPES += ["uint16", "uint32", "uint64", "bool", "complex128", "complex64"]
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "-3",
    "7",
    "200",
    "0.5",
    "-2.25",
    "0.1",
    "2.0",
    "True",
    "k",
    "s",
]
NUMBERS += ["np.float32(1.5)", "np.int16(-4)", "np.uint8(9)", "np.float64(0.3)"]
OPERATORS = ["+", "-", "*"] * 4 + ["/", "/", "//", "%", "&", "|", "^", "<<", ">>"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
UNARY = [
    "negative",
    "absolute",
    "sign",
    "square",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "isnan",
]
UNARY += [
    "isfinite",
    "isinf",
    "logical_not",
    "invert",
    "conj",
    "reciprocal",
    "real",
    "imag",
    "copy",
]
BINARY = ["maximum", "minimum", "fmax", "fmin", "fmod", "logical_and", "logical_or", "logical_xor"]
BINARY += ["heaviside"]
ROUGH = ["exp", "log", "sin", "cos", "tanh", "arctan", "log2", "log10", "log1p", "expm1", "cbrt"]
ROUGH += ["exp2", "deg2rad", "arcsinh"]
EXACT_FOLDS = ["min", "max", "argmin", "argmax", "any", "all", "nanmin", "nanmax", "nanargmax"]
EXACT_FOLDS += ["count_nonzero"]
ROUGH_FOLDS = ["sum", "mean", "std", "var", "nansum", "nanmean", "nanstd", "nanvar"]
LARGEST_SIZE = 3000
Choice = TypeVar("Choice")

PRELUDE = """\
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

GAINS = [1]


class Box:
    gain = 2

    def scaled(self, p):
        return p * self.gain

    @property
    def doubled(self):
        return self.item + self.item


def blend(p, q):
    return np.where(p > q, p, q + q)


def stirred(p):
    return np.roll(p, 1, -1) + GAINS[0]


def bump(p):
    assert (p == p).any(), f"{p} is all NaN"
    p[..., 0] = 1


def unseen(p):
    yield p.copy()
    p[...] = np.flip(p).copy()
    yield p
"""
linecache.cache["<prelude>"] = (len(PRELUDE), None, PRELUDE.splitlines(keepends=True), "<prelude>")
PRELUDE_CODE = compile(
    PRELUDE, "<prelude>", "exec"
)  # Once, so that its helpers are rewritten once.


class Program(NamedTuple):
    """A function's statements, and the seed of its arguments."""

    seed: str
    statements: tuple[str, ...]

    def source(self) -> str:
        """Defines `function`, in a module that has run the prelude."""
        body = "\n".join(["rough = []", *self.statements])
        return f"def function(a, b, c, k, s, box):\n{textwrap.indent(body, '    ')}\n"


def _array(dice: random.Random, numbers: np.random.Generator, shape: list[int], dtype: str) -> Any:
    order = dice.sample(range(len(shape)), len(shape)) if dice.random() < 0.2 else range(len(shape))
    step = dice.choice([1] * 8 + [2, -1])
    whole = [shape[axis] * abs(step) for axis in order]
    values: Any = numbers.integers(-9 * ("u" not in dtype), 10, whole)
    if dtype[0] in "fc":
        values = values + numbers.integers(0, 3, whole) * numbers.random(whole)
        if dtype[0] == "c":
            values = values + 1j * numbers.normal(size=whole)
        elif dice.random() < 0.15:
            values[numbers.random(whole) < 0.1] = dice.choice([np.nan, np.inf, -np.inf])
    elif dice.random() < 0.2:
        values = numbers.integers(-(2**63), 2**63, whole)
    array = (values > 0 if dtype == "bool" else values).astype(dtype)
    if step == 1 and isinstance(order, range):
        return array
    return array[(slice(None, None, step),) * len(shape)].transpose(np.argsort(order))


def inputs_for(seed: str) -> dict[str, Any]:
    """New arguments, and the global `G`. They are the same each time, and some share memory."""
    dice = random.Random(f"inputs-{seed}")
    shape = [
        dice.choice([1, 2, 3, 4, 5, 7, 10, 11, 13]) for _ in range(dice.choice([1, 2, 2, 2, 3]))
    ]
    shape[0] *= 4 if len(shape) == 1 else 1
    usual = dice.choice(DTYPES)
    dtypes = [dice.choice([usual, usual, dice.choice(DTYPES)]) for _ in range(4)]
    numbers = np.random.default_rng(dice.getrandbits(32))
    a, b, c, shared = (_array(dice, numbers, shape, dtype) for dtype in dtypes)
    c = dice.choice([c, c, c, c[-1:], a, a[::-1], shared])
    return {"a": a, "b": b, "c": c, "k": dice.randint(1, 4), "s": dice.uniform(-2, 2), "G": shared}


class Writer:
    """Holds the variables as they are after the statements so far."""

    def __init__(self, seed: str) -> None:
        self.seed, self.dice = seed, random.Random(seed)
        self.statements: list[str] = []
        self.replay()

    def replay(self) -> None:
        """Starts again, since a statement that raised may have written first."""
        self.scope: dict[str, Any] = {"rough": [], **inputs_for(self.seed)}
        exec(PRELUDE_CODE, self.scope)
        exec("\n".join(["box = Box()", *self.statements]), self.scope)

    def arrays(self) -> list[str]:
        """The names of those that may be used."""
        found = (pair for pair in self.scope.items() if pair[0] != "m")  # See `masked`.
        return [n for n, v in found if type(v) is np.ndarray and v.ndim and v.size <= LARGEST_SIZE]

    def name(self) -> str:
        """Most often a recent one."""
        names = self.arrays()
        return self.dice.choice(names[-2:] if self.dice.random() < 0.5 else names)

    def peek(self, text: str) -> Any:
        """The value of an expression, none of which writes."""
        return np.asarray(self.scope[text] if text in self.scope else eval(text, self.scope))

    def one_of(self, *choices: Choice) -> Choice:
        """A choice."""
        return self.dice.choice(choices)

    def index(self, shape: tuple[int, ...]) -> str:
        """A basic one."""
        items = []
        for n in shape:
            some = self.dice.randrange(-n, n) if n else 0
            usual = [":", ":", ":", "1:", ":-1", "1:-1", "2:", ":-2"][
                : 3 + 2 * (n > 1) + 3 * (n > 2)
            ]
            items.append(self.one_of(*usual, "::2", "::-1", "1::2", f"{some}:", f"{some}", "0"))
        return ", ".join(items)

    def window(self, name: str, shape: tuple[int, ...]) -> str | None:
        """A view of a variable that broadcasts to a shape, if it has one."""
        own = self.scope[name].shape
        items = [str(self.dice.randrange(n)) for n in own[: max(len(own) - len(shape), 0)] if n]
        for n, wanted in zip(own[len(items) :], shape[-len(own) :], strict=False):
            wanted = wanted if 0 < wanted <= n else 1
            start = self.dice.randint(0, max(n - wanted, 0))
            items.append(":" if wanted == n else f"{start}:{start + wanted}")
        return name if set(items) <= {":"} else f"{name}[{', '.join(items)}]"

    def beside(self, text: str, depth: int = 0) -> str:
        """An operand that broadcasts to an expression's shape."""
        if self.dice.random() < 0.3:
            return self.dice.choice(NUMBERS)
        operand = self.window(self.name(), self.peek(text).shape) or "1"
        return self.pointwise(operand, depth - 1) if depth > 0 else operand

    def view(self, x: str) -> str:
        """An expression for a view of `x`, or for a reshaped copy."""
        shape = self.peek(x).shape
        axis, divisor = self.dice.randrange(len(shape)), self.one_of(2, 3, 5)
        return self.dice.choice(
            [f"{x}[{self.index(shape)}]"] * 8
            + [f"{x}.T", f"np.flip({x}, {axis})", f"{x}[..., None]", f"{x}[None]", f"{x}.ravel()"]
            + [
                f"{x}.reshape(-1, {divisor})",
                f"{x}.reshape{shape[::-1]}",
                f"np.moveaxis({x}, 0, -1)",
            ]
            + [f"sliding_window_view({x}, 2, axis={axis})", f"np.broadcast_to({x}, {(2, *shape)})"]
            + [f"np.diagonal({x})", f"{x}.real", f"np.asarray({x})", f"np.ascontiguousarray({x})"]
        )

    def pointwise(self, x: str, depth: int) -> str:
        """An expression of the same shape as `x`."""
        y, dice = self.beside(x, depth), self.dice
        is_complex = "c" in (self.peek(x).dtype.kind, self.peek(y).dtype.kind)
        if is_complex:  # The last bits of NumPy's products depend on strides and lengths.
            return self.one_of(
                f"({x} + {y})",
                f"({y} - {x})",
                f"(-{x})",
                f"({x} == {y})",
                f"{x}.conj()",
                f"{x}.imag",
            )
        return dice.choice(
            [f"({x} {dice.choice(OPERATORS)} {y})", f"({y} {dice.choice(OPERATORS)} {x})"] * 4
            + [f"({x} {dice.choice(COMPARISONS)} {y})", f"np.{dice.choice(UNARY)}({x})"] * 2
            + [f"np.{dice.choice(BINARY)}({x}, {y})", f"{x}.astype(np.{dice.choice(DTYPES[:-2])})"]
            + [f"np.where({x} > 1, {y}, {self.beside(x)})", f"np.clip({x}, {self.beside(x)}, 5)"]
            + [f"np.select([{x} > 2, {x} < 0], [{y}, {x}], 1)", f"blend({x}, {y})", f"abs({x})"]
            + [f"({x} ** {self.one_of(2, 2, 0.5, 1)})", f"np.round({x}, {self.one_of(0, 1, -1)})"]
            + [self.one_of(f"np.nan_to_num({x}, posinf=9)", f"np.polyval([2, k, 1], {x})")]
        )

    def moved(self, x: str) -> str:
        """An expression that moves elements about, or reduces them exactly."""
        value, dice = self.peek(x), self.dice
        axis, n = dice.randrange(value.ndim), dice.randint(1, 3)
        axes = self.one_of(axis, axis, None, tuple({0, axis}), -1)
        mode = self.one_of("'edge'", "'wrap'", "'reflect'", "'symmetric'", "constant_values=3")
        join = self.one_of("concatenate", "stack")
        index = (
            f"({self.name()} > 0).astype(int)"
            if n == 1
            else f"np.clip({self.name()}.astype(int), -2, 1)"
        )
        whole = (
            f"np.nan_to_num({x}.real).clip(-50, 50).astype(int)" if value.dtype.kind in "fc" else x
        )
        # Which of 0.0 and -0.0 is NumPy's `max` of the two depends on strides and the processor.
        zeros = value.real[value.real == 0]
        plain = f"({x} + 0)" if len(set(np.signbit(zeros))) > 1 else x
        return dice.choice(
            [f"np.pad({x}, {self.one_of(n, (n, 0), (1, n))}, {mode})"] * 2
            + [f"np.roll({x}, {self.one_of(1, -1, 'k', 9)}, {axis})", f"np.diff({x}, {n}, {axis})"]
            + [f"np.{dice.choice(EXACT_FOLDS)}({plain}, axis={axes}, keepdims={n == 1})"] * 2
            + [f"{whole}.{self.one_of('sum', 'sum', 'prod')}(axis={axes})", f"{x}.cumsum({axis})"]
            + [f"np.{join}([{x}, {self.pointwise(x, 0)}], axis={self.one_of(axis, -1)})"] * 2
            + [f"np.{self.one_of('h', 'v', 'd')}stack(({x}, {x}, {x}))", f"np.tile({x}, {(n, 2)})"]
            + [f"np.repeat({x}, {n}, {axis})", f"np.gradient({x}.real, s, axis={axis})"]
            + [f"{x}[{index}]", f"{x}[..., {index}]", f"{x}[{index}, {index}]", f"{x}[[0, -1]]"]
            + [f"{x}[{index}, :, 0]", f"np.take({x}, {index}, {axis})", f"{x}[{whole} // 3]"]
            + [f"np.bincount(abs({whole}.ravel()) % 9, minlength={3 * n})"]
            + [f"np.histogram({x}, {n + 3}, {self.one_of(None, (-2, 5.5))})[0]"]
            + [f"np.maximum.reduce({plain}, {axis})", f"np.subtract.outer({x}, np.arange({n}))"]
            + [f"({whole} @ {whole}.T)", f"np.einsum('...i,...i->...', {whole}, {whole})"]
        )

    def created(self, x: str) -> str:
        """An expression for a new array."""
        shape, dtype = self.peek(x).shape, f"np.{self.dice.choice(DTYPES)}"
        return self.one_of(
            *(f"np.zeros({shape})", f"np.zeros_like({x})", f"np.ones({shape}, {dtype})"),
            *(f"np.full({shape}, s)", f"np.full_like({x}, 3, {dtype})", f"{x}.copy()"),
            *(
                f"np.arange({shape[-1]})",
                "np.arange(s, 4, 0.3)",
                f"np.arange(20, k, -2, dtype={dtype})",
            ),
            *(f"np.linspace(s, 3, {shape[-1] + 1})", f"np.indices({shape})[-1]"),
            f"np.meshgrid(np.arange({shape[-1]}), np.linspace(0, 1, {shape[0]}))[k % 2]",
            f"np.mgrid[1:{shape[0] + 1}, :{shape[-1]}][0]",
        )

    def by_numpy(self, x: str) -> str:
        """An expression that is not fused."""
        return self.one_of(
            *(f"np.sort({x})", f"{x}[{x} > 1]", f"np.array({x}.tolist())", f"np.array([{x}, {x}])"),
            *(f"next(unseen({x}))", f"np.asarray(memoryview({x}))", f"{x}.flat[0] + {x}"),
            *(f"{x} + {x}[{', '.join('0' * self.peek(x).ndim)}]", f"sum([{x}, {x}])"),
            *(f"sum(w * {x}.real for w in (1, 2, k))", f"[p + p for p in {x} if k][-1]"),
            f"({x} if ({x} > 0).any() else {x} + 1)",
        )

    def expression(self) -> str:
        """One of any kind."""
        text = self.name()
        for _ in range(self.one_of(1, 1, 2, 2, 3)):
            steps: list[Callable[[str], str]] = [lambda x: self.pointwise(x, self.one_of(0, 0, 1))]
            steps = steps * 8 + [self.view] * 4 + [self.moved] * 4 + [self.created] * 2
            if 0 < self.peek(text).size <= LARGEST_SIZE and self.peek(text).ndim:
                text = self.dice.choice([*steps, self.by_numpy])(text)
        return text

    def write(self) -> str:
        """A statement that changes an array."""
        name = self.name()
        place = self.one_of(
            name, *[f"{name}[{self.index(self.scope[name].shape)}]"] * 3, self.view(name)
        )
        value, operator = self.beside(place, self.one_of(0, 1, 2)), self.one_of("+", "-")
        if "c" not in (self.peek(place).dtype.kind, self.peek(value).dtype.kind):
            operator = self.dice.choice(OPERATORS)
        target = place if place.endswith("]") else f"{place}[...]"
        return self.one_of(
            *[f"{target} = {value}"] * 5,
            *[f"{name if place == name != 'G' else target} {operator}= {value}"] * 4,
            f"{place}[{place} > {self.beside(place)}] = {self.dice.choice(NUMBERS)}",
            f"np.add({self.beside(place)}, {value}, out={place})",
            self.masked(place),
            f"np.clip({place}, 0, 4, out={place})",
            self.one_of(
                f"bump({place})", f"{place}.sort()", f"list(unseen({place}))", f"{place}.fill(2)"
            ),
        )

    def masked(self, place: str) -> str:
        """Statements that write to the elements that a mask selects, from others that it does.

        Nothing else uses the mask, since NumPy reads out of bounds if it is written over meanwhile.
        """
        other = self.window(self.name(), self.peek(place).shape)
        mask = self.one_of("m", "m", "~m", "(m | m[::-1])")
        value = self.one_of(f"{place}[m] + {other}[m]", f"2 - {other}[{mask}]", f"{other}[m][::-1]")
        return f"m = {other}.real > 0\n{place}[{mask}] {self.one_of('=', '=', '+=')} {value}"

    def statement(self, is_inner: bool = False) -> str:
        """One of any kind. An inner one makes no new variable."""
        name, kind = self.name(), self.dice.random()
        if kind < 0.4 and not is_inner:
            return f"v{len(self.statements)} = {self.expression()}"
        if kind < 0.5 and name != "G":
            other = self.one_of(name, name, f"np.roll({name}, 1, -1)", f"{name}[::-1]")
            return f"{name} = {self.pointwise(other, 1)}"
        if kind < 0.75 or is_inner:
            return self.write()
        if kind < 0.8:
            return self.time_loop(name)
        if kind < 0.87:
            laps = self.one_of(2, 3, 4, 4, 20)
            heading = self.one_of(f"for i in range({laps}):", f"for i, row in enumerate({name}):")
            heading = self.one_of(heading, heading, heading, f"if {name}.real.max() > 2:")
            body = [self.statement(True) for _ in range(self.dice.randint(1, 3))]
            return "\n".join([heading, *(textwrap.indent(line, "    ") for line in body)])
        if kind < 0.89:  # Arrays with no axes.
            corner = f"{name}[{'0, ' * self.scope[name].ndim}...]"
            made = self.one_of(corner, f"np.array({corner})", f"np.asarray({name}.max())")
            return f"box.point = {made}\nbox.point += {corner}\nbox.twice = box.point + box.point"
        if kind < 0.93:
            return (
                f"box.item = {self.expression()}\nbox.other = box.{self.one_of('item', 'doubled')}"
            )
        return f"rough.append({self.rough(name)})"

    def time_loop(self, u: str) -> str:
        """Laps that can be replayed, until something that they read is changed."""
        u, other = "a" if u == "G" else u, self.one_of(*ARGUMENTS)
        inner, later = f"{u}[..., 1:]", f"{u}[..., :-1]"
        steps = [f"{u} = stirred({u})", f"{u} = box.scaled({u}[::-1]) - k", f"{u} += {u}[::-1] * k"]
        steps += [f"w = {later} * 2\n{inner} = w + {self.beside(inner)}", f"{u}[0] = {u}[-1]"]
        steps += [
            f"w = np.zeros_like({u})\nw[..., 1:] = {later} + k\n{u} = w",
            f"{u}, {other} = {other}, {u}",
        ]
        steps += [
            f"w = {u}.copy()\n{later} = w[..., 1:] + {self.beside(later)}",
            f"{u} = {u}[::-1]",
        ]
        steps += [f"{u} = {u} - i", f"{u}[...] = {u} + {u}.max()", f"{u} = {u} + {u}.flat[0]"]
        changes = ["k += 1", "box.gain += 1", "GAINS[0] += 1", f"{u} = {u}[::-1]", f"{u} = {other}"]
        changes += [f"{u} = {u}.astype(np.float32)", "continue", "break", f"box.seen = {u}"]
        body = [
            self.one_of(self.dice.choice(steps), self.dice.choice(steps), self.statement(True))
            for _ in range(self.dice.randint(1, 3))
        ]
        if self.dice.random() < 0.6:
            change = f"if i == {self.dice.randint(3, 5)}:\n    {self.dice.choice(changes)}"
            body.insert(self.dice.randint(0, len(body)), change)
        return f"for i in range({self.one_of(6, 8, 8, 8, 50)}):\n" + textwrap.indent(
            "\n".join(body), "    "
        )

    def rough(self, name: str) -> str:
        """An expression that need only be close. Its operands are moderate, and cancel little."""
        x, axis = f"np.clip({name}.real * 1.0, -9, 9)", self.one_of(None, 0, -1)
        return self.one_of(
            *[f"np.{self.dice.choice(ROUGH)}({x})"] * 2,
            *[f"np.{self.dice.choice(ROUGH_FOLDS)}({x}, axis={axis})"] * 3,
            *(f"abs({x}) ** {self.one_of(3, 2.5, 's')}", f"np.hypot({x}, s)", f"{x} @ {x}.T"),
            *(f"np.exp({x} * (1 + 2j))", f"np.linalg.norm({x}, axis={axis})", f"np.sinc({x})"),
            *(f"abs(({x} + 2j) * ({x} * 1j - s))", f"({x} - 1j) / ({x} * 1j + 2)"),
        )


def draw_program(seed: str) -> Program:
    """The same program for the same seed."""
    with warnings.catch_warnings(action="ignore"):
        writer = Writer(seed)
        for _ in range(writer.dice.randint(3, 14)):
            statement = None
            try:
                statement = writer.statement()
                exec(statement, writer.scope)
                writer.statements.append(statement)
            except Exception:
                if statement and writer.dice.random() < 0.05:
                    return Program(seed, (*writer.statements, statement))
                writer.replay()
        names = [name for name in writer.arrays() if writer.dice.random() < 0.4 or name[0] == "v"]
        returned = names[-1:] + [name for name in names[:-1] if writer.dice.random() < 0.4]
    return Program(seed, (*writer.statements, f"return rough, [{', '.join(returned)}]"))
