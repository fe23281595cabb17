"""Random values and coordinates."""

from dataclasses import dataclass, field

from fuzz.draft import Draft, Source
from fuzz.syntax import TYPES, Node, cast, listed, node


def _calls(names: str, operands: int) -> list[str]:
    return [f"hl.{name}({', '.join(['{}'] * operands)})" for name in names.split()]


def _infix(operators: str) -> list[str]:
    return [f"({{}} {operator} {{}})" for operator in operators.split()]


# Each takes operands of the result's type.
ARITHMETIC = _infix("+ + + - - *") + _calls("min max", 2)
LOGIC = [*_infix("& | ^"), "(~{})"]
INTEGER = [
    *LOGIC,
    *_infix("/ %"),
    *_calls("saturating_add saturating_sub halving_add halving_sub rounding_halving_add", 2),
    *_calls("popcount count_leading_zeros count_trailing_zeros", 1),
]
FLOAT = [*_infix("/ %"), "(-{})", *_calls("abs sqrt floor ceil round trunc", 1), *_calls("fma", 3)]
FLOAT += [*_infix("//"), *_calls("hypot", 2)]
MATH = [
    *_calls("exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf", 1),
    *_calls("pow atan2", 2),
]


@dataclass
class Scope:
    """What an expression may mention. `reads` gathers the names of what it calls."""

    variables: list[str]
    rvars: list[str] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)


def random_type(draft: Draft) -> str:
    """A type that the features allow."""
    if draft.is_stencils:
        return draft.random.choice(["u8", "u16", "u32", "u32"])
    if draft.portable:  # Halide leaves overflow of the wider signed types undefined.
        return draft.random.choice(["u8", "u16", "u32", "u64", "i8", "i16"])
    if draft.chance(0.3, "float"):
        return draft.random.choice(["f32", "f32", "f32", "f32", "f64", "f16"])
    if draft.chance(0.8, "types"):
        return draft.random.choice(
            ["u8", "u8", "u8", "u16", "u16", "u32", "u64", "i8", "i16", "i16", "i32", "i64", "bool"]
        )
    return "i32"


def constant(draft: Draft, kind: str) -> Node:
    """A constant, often one at the edge of its type."""
    pick = draft.random.choice
    if kind[0] == "f":
        return cast(
            kind,
            Node(
                "other",
                pick(["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0", "3.0", "0.1", "255.0", "1e9"]),
            ),
        )
    if kind == "bool":
        return cast(kind, Node("other", pick(["0", "1"])))
    top = 2 ** min(int(kind[1:]) - (kind[0] == "i"), 62)
    values = [0, 1, 2, 3, 4, 5, 7, 8, 16, 100, top // 2, top - 1]
    return cast(
        kind, Node("number", str(pick(values + ([-1, -3, -top] if kind[0] == "i" else []))))
    )


def shift(draft: Draft, index: Node) -> Node:
    """The coordinate, usually moved a little."""
    offset = draft.random.choice([-3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 5])
    return node("index", "({} + {})", index, offset) if offset else index


_BOUNDED_BY_TYPE = [
    ("bool", "hl.i32({})"),
    ("u8", "hl.i32({})"),
    ("i8", "hl.i32({})"),
    ("u8", "hl.i32({} >> 5)"),
    ("i16", "(hl.i32({}) >> 13)"),
    ("u8", "(hl.i32({}) / 40)"),
    ("u16", "hl.i32(hl.min({}, 6))"),
    ("i32", "({} & 7)"),
    ("i32", "({} % 5)"),
    ("u64", "hl.i32({} % 3)"),
]


def gathered(draft: Draft, scope: Scope) -> Node:
    """A coordinate computed from data."""
    is_plain = draft.chance(0.3)
    data = read(draft, scope, 0) if is_plain else value(draft, scope, random_type(draft), 1)
    size = draft.random.randint(2, 9)
    if draft.chance(0.3):
        kind, text = draft.random.choice(_BOUNDED_BY_TYPE)
        return node("index", text, cast(kind, data))
    if draft.chance(0.5):
        return node("index", "hl.i32({} % {})", cast("u8", data), size)
    return node(
        "index", "hl.clamp({}, {}, {})", cast("i32", data), draft.random.randint(-2, 1), size
    )


_DISGUISED = [
    "({} >> 1)",
    "(~{})",
    "({} ^ 5)",
    "({} | 1)",
    "({} & -4)",
    "hl.i32(hl.absd({}, 3))",
    "hl.clamp(hl.i32(hl.i64({}) >> 1), -9, 20)",
]
_THROUGH_FLOATS = [
    "hl.i32(hl.floor(({} << 1) * 0.3))",
    "hl.i32(hl.abs({} * 0.7 - 2))",
    "hl.i32(hl.sqrt({} ** 2 + 1))",
    "hl.i32(hl.f32(hl.abs({} - 3)))",
    "hl.i32(hl.log(hl.abs({}) + 1.0) * 3)",
    "hl.i32(hl.exp(hl.min({}, 9) * 0.25))",
]


def _resampled(draft: Draft, scope: Scope, index: Node) -> Node:
    pick, between = draft.random.choice, draft.random.randint
    other = Node("index", pick(scope.variables + scope.rvars))
    forms: list[tuple[str, list[Node | int]]] = [
        ("({} * {})", [pick([2, 2, 3, 4, -1, -2])]),
        ("({} * {})", [2]),
        ("({} / {})", [pick([2, 3, 4, -2])]),
        ("({} / {})", [2]),
        ("({} % {})", [between(2, 5)]),
        ("(-{})", []),
        (pick(_infix("+ -")), [other]),
        (pick(_calls("min max", 2)), [between(0, 9)]),
        ("hl.clamp({}, {}, {})", [between(-2, 3), between(3, 20)]),
        ("hl.select({} < {}, {}, {})", [between(0, 9), index, shift(draft, other)]),
        (pick(_DISGUISED + (_THROUGH_FLOATS if draft.chance(0.5, "math") else [])), []),
    ]
    text, parts = pick(forms)
    return node("index", text, shift(draft, index), *parts)


def coordinate(draft: Draft, scope: Scope, dimension: int, depth: int = 0) -> Node:
    """A coordinate, most often near the variable of the same dimension."""
    names = scope.variables + scope.rvars
    if depth > 0 and draft.chance(0.12, "gather"):
        return gathered(draft, scope)
    if not names or draft.chance(0.04):
        return node("index", "{}", draft.random.randint(-1, 3))
    is_natural = dimension < len(names) and not draft.chance(draft.oddness, "resample")
    index = Node("index", names[dimension] if is_natural else draft.random.choice(names))
    if scope.rvars and draft.chance(0.5):
        index = node("index", "({} + {})", index, Node("index", draft.random.choice(scope.rvars)))
    while draft.chance(0.1 + draft.oddness, "resample"):
        index = _resampled(draft, scope, index)
    if draft.params and draft.chance(0.08):
        index = node("index", "({} + {})", index, draft.params[0])
    return shift(draft, index)


def call(source: Source, slot: int, coordinates: list[Node]) -> Node:
    """One element of a source's value."""
    text = "{}[{}]" + (f"[{slot}]" if len(source.types) > 1 else "")
    return node(source.types[slot], text, Node("func", source.name), listed(*coordinates))


def read(draft: Draft, scope: Scope, depth: int = 1) -> Node:
    """A call, most often to one of the latest Funcs."""
    source = draft.random.choice(draft.sources[-draft.random.choice([1, 1, 2, 3, 9]) :])
    scope.reads.add(source.name)
    coordinates = [coordinate(draft, scope, d, depth) for d in range(source.rank)]
    return call(source, draft.random.randrange(len(source.types)), coordinates)


def condition(draft: Draft, scope: Scope, depth: int) -> Node:
    """A bool that depends on coordinates, parameters or data."""
    pick = draft.random.choice
    if depth > 0 and draft.chance(0.25):
        return node("bool", pick(_infix("& |")), *(condition(draft, scope, 0) for _ in range(2)))
    comparison = pick(_infix("< <= > >= == !="))
    if draft.params and draft.chance(0.15):
        return node("bool", comparison, draft.params[0], draft.random.randint(0, 4))
    if scope.rvars and draft.chance(0.4):
        rvar, other = pick(scope.rvars), pick([*scope.variables, *scope.rvars, "1"])
        return node("bool", comparison, Node("other", rvar), shift(draft, Node("index", other)))
    if draft.chance(0.5):
        index = node("index", "hl.i32({})", coordinate(draft, scope, draft.random.randrange(3)))
        limit = coordinate(draft, scope, 1) if draft.chance(0.3) else draft.random.randint(0, 9)
        return node("bool", comparison, index, limit)
    kind = random_type(draft)
    kind = "u8" if kind == "bool" else kind
    return node("bool", comparison, *(value(draft, scope, kind, depth) for _ in range(2)))


def domain(
    draft: Draft, *, is_long: bool = False, from_zero: bool = False
) -> tuple[str, list[str]]:
    """Declares an RDom. Returns its name and its RVars."""
    name = draft.name("r")
    ranges: list[Node] = []
    for _ in range(draft.random.choice([1, 1, 2])):
        extent: Node | int = draft.random.choice(
            [1, 2, 3, 3, 4, 5] + ([] if ranges else [0, 8, 11])
        )
        if is_long:
            extent = draft.random.choice([1, 3, 17, 35] if ranges else [15, 33, 257, 530])
        if draft.params and draft.chance(0.2):
            extent = draft.params[0]
        first = draft.random.randint(-2, 2)
        ranges.append(node("other", "({}, {})", 0 if from_zero else first, extent))
    draft.define(f'{name} = hl.RDom([{{}}], "{name}")', listed(*ranges))
    return name, [f"{name}.{axis}" for axis in "xy"[: len(ranges)]]


def _position(draft: Draft, scope: Scope, dimension: int, is_normalized: bool) -> Node:
    """A float coordinate: affine in the variables, or from data and so perhaps wild."""
    pick = draft.random.choice
    if draft.chance(0.3, "gather"):
        return cast("f32", value(draft, scope, random_type(draft), pick([0, 0, 1])))
    scale = pick([1, 0.5, 0.3, -0.75, 1.25]) / (8 if is_normalized else 1)
    index = cast("f32", coordinate(draft, scope, dimension))
    return node("f32", f"({{}} * {scale} + {pick([0.0, 0.5, 0.4, -1.25, 3.5])})", index)


def sampled(draft: Draft, scope: Scope) -> Node:
    """A read at float coordinates, with any sampler."""
    pick, between = draft.random.choice, draft.random.randint
    source = pick(draft.sources[-pick([1, 2, 9]) :])
    if source.rank == 0:
        return read(draft, scope)
    scope.reads.add(source.name)
    axes, is_normalized = between(1, min(source.rank, 3)), draft.chance(0.3)
    addressing = pick(["none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"])
    filtering = pick(["nearest", "linear", "linear", "cubic" if axes < 3 else "linear"])
    draft.taps *= {"nearest": 1, "linear": 2, "cubic": 4}[filtering] ** axes
    sampler = f'hl.Sampler("{addressing}", "{filtering}", {is_normalized}, border={pick([0, 3])})'
    if draft.chance(0.15, "param"):
        sampler = f'hl.SamplerParam("{draft.name("sampler")}", {sampler})'
    elif not source.stages and draft.chance(0.3):  # What texture units do exactly.
        sampler = f'hl.Sampler("{pick(["clamp_to_edge", "clamp"])}", "nearest", hardware=True)'
    coords = listed(*(_position(draft, scope, d, is_normalized) for d in range(axes)))
    indices = [coordinate(draft, scope, d) for d in range(axes, source.rank)]
    bounds = [(between(-2, 2), pick([1, 2, 5, 16, 40])) for _ in range(axes)]
    slot = f"[{draft.random.randrange(len(source.types))}]" if len(source.types) > 1 else ""
    text = (
        f"hl.f32(hl.sample({{}}, {sampler}, [{{}}], {'{}, ' * len(indices)}"
        f"unorm={draft.chance(0.2)}, bounds={bounds}){slot})"
    )
    return node("f32", text, Node("func", source.name), coords, *indices)


def _leaf(draft: Draft, scope: Scope) -> Node:
    if not draft.portable and draft.taps <= 8 and draft.chance(0.08, "sample"):
        return sampled(draft, scope)
    if draft.params and draft.chance(0.1):
        return draft.random.choice(draft.params)
    if draft.chance(0.1):
        return cast("i32", coordinate(draft, scope, draft.random.randrange(3)))
    return read(draft, scope)


def _inline_reduction(draft: Draft, scope: Scope, kind: str) -> Node:
    is_long = kind[0] == "f" and draft.chance(0.3)  # So that a sum is added in tiles.
    # Where no value beats the type's least, Halide's argmax is 0, and ours is the first point.
    _, rvars = domain(draft, is_long=is_long, from_zero=draft.portable)
    inner = Scope(scope.variables, rvars)
    term = node(kind, "({} + {})", value(draft, inner, kind, 0), cast(kind, Node("i32", rvars[0])))
    scope.reads |= inner.reads
    draft.read_indirectly |= inner.reads
    name = draft.random.choice(["sum", "sum", "product", "minimum", "maximum", "argmax"])
    name = "sum" if is_long else name
    if name == "argmax":
        return cast(kind, node("i32", "hl.argmax({})[0]", term))
    return node(kind, f"hl.{name}({{}})", term)


def _fixed_point(draft: Draft, kind: str, a: Node, b: Node) -> Node:
    """The idioms that a back end turns into special instructions."""
    bits, pick = int(kind[1:]), draft.random.choice
    count = draft.random.randrange(bits)
    unsigned = f"u{bits}"
    forms = [
        node(kind, pick(_infix("<< >>")), a, count),
        node(kind, pick(_infix("/ %")), a, constant(draft, kind)),
        node(kind, pick(_infix("<< >>")), a, node(kind, f"({{}} % {bits})", b)),
        cast(kind, node(unsigned, "hl.absd({}, {})", a, b)),
    ]
    if not draft.portable:
        forms.append(node(kind, pick(_infix("<< >>")), a, b))
    if bits < 64 and not (draft.portable and kind == "i16"):
        wide = f"{kind[0]}{2 * bits}"
        both = node(wide, pick(_infix("+ - *")), cast(wide, a), cast(wide, b))
        rounded = node(wide, "(({} + {}) >> {})", both, 2**count // 2, pick([count, count, bits]))
        forms.append(cast(kind, rounded))
        forms.append(node(kind, f"hl.{kind}_sat({{}})", pick([both, rounded])))
        forms.append(node(kind, "hl.lerp({}, {}, {})", a, b, cast(unsigned, b)))
    return pick(forms)


def stencil(draft: Draft, scope: Scope, kind: str) -> Node:
    """A weighted sum of a few reads."""
    total = cast(kind, read(draft, scope, 0))
    for _ in range(draft.random.choice([0, 1, 1, 2])):
        total = node(kind, "({} * 3 + {})", total, cast(kind, read(draft, scope, 0)))
    if draft.chance(0.1, "select"):
        other = cast(kind, read(draft, scope, 0))
        return node(kind, "hl.select({}, {}, {})", condition(draft, scope, 0), total, other)
    return total


def value(draft: Draft, scope: Scope, kind: str, depth: int) -> Node:
    """An expression of the given type."""
    if depth <= 0:
        return constant(draft, kind) if draft.chance(0.12) else cast(kind, _leaf(draft, scope))

    def operand() -> Node:
        return value(draft, scope, kind, depth - draft.random.choice([1, 1, 2]))

    if draft.chance(0.15, "select"):
        usual = node(kind, "hl.likely({})" if draft.chance(0.4, "likely") else "{}", operand())
        # Halide's select gives a tuple if both arms are calls.
        arms = draft.random.sample(
            [usual, node(kind, f"hl.cast({TYPES[kind]}, {{}})", operand())], 2
        )
        return node(kind, "hl.select({}, {}, {})", condition(draft, scope, depth - 1), *arms)
    if scope.variables and draft.chance(0.05, "select"):
        arms = [operand() for _ in range(draft.random.choice([2, 2, 3, 4]))]
        phase = draft.random.choice([f"{scope.variables[0]} % {len(arms)}", scope.variables[-1]])
        return node(kind, "hl.mux({}, [{}])", Node("other", phase), listed(*arms))
    if draft.chance(0.1, "types"):
        other = value(draft, scope, random_type(draft), depth - 1)
        if kind in ("bool", "f16", "f32", "f64") or draft.chance(0.7):
            return cast(kind, other)
        return node(kind, f"hl.saturating_cast({TYPES[kind]}, {{}})", other)
    if kind == "bool":
        forms = LOGIC
    elif not scope.rvars and draft.chance(0.04, "reduction"):
        return _inline_reduction(draft, scope, kind)
    elif kind == "f32" and draft.chance(0.15, "math"):
        forms = MATH
    elif kind[0] != "f" and draft.chance(0.2, "types"):
        return _fixed_point(draft, kind, operand(), operand())
    else:
        forms = (FLOAT if kind[0] == "f" else INTEGER) if draft.chance(0.2) else ARITHMETIC
    text = draft.random.choice(forms)
    return node(kind, text, *(operand() for _ in range(text.count("{}"))))
