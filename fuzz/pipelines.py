"""Random algorithms: inputs, a few Funcs with updates, and outputs."""

from fuzz import expressions
from fuzz.draft import VARS, Draft, Loop, Source, Stage
from fuzz.expressions import Scope, call, random_type, value
from fuzz.syntax import TYPES, Node, cast, listed, node

LAYOUTS = [
    "dense",
    "interleaved",
    "transposed",
    "reversed",
    "flipped",
    "strided",
    "padded",
    "broadcast",
]
BOUNDARIES = ["repeat_edge", "repeat_image", "mirror_image", "mirror_interior", "constant_exterior"]
SIZES = (
    [1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 24, 31, 33, 48, 67],
    [1, 2, 3, 4, 7, 8, 12],
    [1, 2, 3, 4],
)


def _layout(draft: Draft) -> Node:
    name = draft.random.choice(LAYOUTS) if draft.chance(0.5, "layout") else "dense"
    return Node("layout", f'"{name}"')


def _region(draft: Draft, rank: int) -> list[tuple[int, int]]:
    return [
        (
            draft.random.randint(-9, 9) if draft.chance(0.4, "mins") else 0,
            draft.random.choice(sizes),
        )
        for sizes in SIZES[:rank]
    ]


def _ranges(region: list[tuple[int, int]]) -> Node:
    pairs = [node("other", "({}, {})", *pair) for pair in region]
    return node("other", "[{}]", listed(*pairs)) if pairs else Node("other", "[]")


def _rank(draft: Draft) -> int:
    return draft.random.choice([1, *[2] * (12 if draft.is_stencils else 4), 3])


def _add_params(draft: Draft) -> None:
    """The first is a small int32, which also serves as an offset, an extent and a factor."""
    draft.define('p0 = hl.Param(hl.Int(32), "p0", {})', draft.random.randint(1, 4))
    if draft.chance(0.5):
        draft.define("p0.set_range(0, 6)")
    draft.params.append(Node("i32", "p0"))
    kind = random_type(draft)
    if kind not in ("bool", "f16"):
        draft.define(f'p1 = hl.Param({TYPES[kind]}, "p1", {{}})', draft.random.randint(0, 100))
        draft.params.append(Node(kind, "p1"))


def _add_boundary(draft: Draft, source: Source, bounds: Node | None) -> None:
    name, condition = draft.name("b"), draft.random.choice(BOUNDARIES)
    parts = [Node("func", source.name)]
    if condition == "constant_exterior":
        parts.append(expressions.constant(draft, source.types[0]))
    parts += [bounds] if bounds else []
    draft.define(f"{name} = io.adopt(hl.BoundaryConditions.{condition}({{}}))", listed(*parts))
    # It has no loops that a schedule could name.
    draft.sources.append(Source(name, source.rank, source.types, [Stage([], {source.name})]))


def _add_extern(draft: Draft, source: Source) -> None:
    name = draft.name("e")
    copy = "lambda given, out: out.__setitem__(..., given)"
    draft.define(f'{name} = io.func("{name}")')
    draft.define(
        f"{name}.define_extern({copy}, [{source.name}], {TYPES[source.types[0]]}, {source.rank})"
    )
    draft.sources.append(Source(name, source.rank, source.types, [Stage([], {source.name})]))


def _add_input(draft: Draft) -> None:
    image = Source(draft.name("in"), _rank(draft), (random_type(draft),))
    text = f'{image.name} = io.input({TYPES[image.types[0]]}, {image.rank}, "{image.name}", {{}}'
    if draft.chance(0.6, "boundary"):
        draft.define(text + ", {})", _layout(draft), _ranges(_region(draft, image.rank)))
        _add_boundary(draft, image, None)
    else:
        draft.define(text + ")", _layout(draft))
        draft.sources.append(image)


def _assign(draft: Draft, func: Source, coordinates: list[Node], values: list[Node]) -> None:
    draft.define(f"{func.name}[{{}}] = {{}}", listed(*coordinates), listed(*values))


def _add_update(draft: Draft, func: Source, *, is_pointwise: bool) -> None:
    pick = draft.random.choice
    name, rvars = expressions.domain(draft) if draft.chance(0.8) else ("", [])
    pure = [v for v in func.variables if is_pointwise or not draft.chance(0.4, "scatter")]
    scope = Scope(pure, rvars)
    if rvars and draft.chance(0.3, "where"):
        test = expressions.condition(draft, scope, 1)
        draft.define(f"{name}.where({{}})", test)

    def site() -> list[Node]:
        within = Scope([], rvars, scope.reads)
        return [
            Node("other", v) if v in pure else expressions.coordinate(draft, within, 0, 1)
            for v in func.variables
        ]

    def term(kind: str) -> Node:
        result = value(draft, scope, kind, pick([0, 1]))
        if not rvars:
            return result
        # Without a mention of the domain, the update would not loop over it.
        return node(
            kind,
            "({} ^ {})" if kind == "bool" else "({} + {})",
            result,
            cast(kind, Node("i32", rvars[0])),
        )

    target = site()
    is_fold = draft.chance(0.7)
    values = []
    for slot, kind in enumerate(func.types):
        forms = ["({} + {})"] * 3 + ["({} * {})", "hl.min({}, {})", "hl.max({}, {})"]
        old = call(func, slot, target)
        if not is_fold:
            old = cast(kind, call(func, draft.random.randrange(len(func.types)), site()))
            forms += ["({} - {})", "({1} - {0})"]
        form = pick(["({} | {})", "({} & {})"] if kind == "bool" else forms)
        values.append(node(kind, form, old, term(kind)))
    if not draft.portable and draft.chance(0.15, "undef"):
        kind, is_fold = func.types[0], False
        test = expressions.condition(draft, scope, 1)
        values[0] = node(kind, f"hl.select({{}}, {{}}, hl.undef({TYPES[kind]}))", test, values[0])
    elif not draft.portable and draft.chance(0.15, "swap"):
        kind, is_fold, others = func.types[0], False, site()
        values[0] = node(kind, "hl.gather([{}, {}])", values[0], call(func, 0, target))
        target = [
            a if v in pure else node("other", "hl.scatter([{}, {}])", a, b)
            for v, a, b in zip(func.variables, target, others, strict=True)
        ]
    _assign(draft, func, target, values)
    loops = [Loop(rvar, is_reduction=True) for rvar in rvars] + [Loop(v) for v in pure]
    is_exact = all(kind[0] != "f" for kind in func.types)
    func.stages.append(Stage(loops, scope.reads, is_associative=is_fold and is_exact))


def _add_func(draft: Draft, *, is_output: bool) -> Source:
    rank = 0 if draft.chance(0.02) else _rank(draft)
    types = tuple(random_type(draft) for _ in range(2 if draft.chance(0.2, "tuple") else 1))
    func = Source(draft.name("f"), rank, types, variables=VARS[:rank])
    scope = Scope(list(func.variables))
    values = [
        expressions.stencil(draft, scope, kind)
        if draft.is_stencils
        else value(draft, scope, kind, draft.random.choice([1, 1, 2, 2, 3]))
        for kind in types
    ]
    draft.define(f'{func.name} = io.func("{func.name}")')
    _assign(draft, func, [Node("other", v) for v in func.variables], values)
    func.stages.append(Stage([Loop(v) for v in func.variables], scope.reads))
    while len(func.stages) < 3 and draft.chance(0.15 if draft.is_stencils else 0.3, "update"):
        # An output's buffer would have to cover every point that a scatter might touch.
        _add_update(draft, func, is_pointwise=is_output)
    return func


def _add_siblings(draft: Draft) -> None:
    """Funcs that may share loops, since neither reads the other, and one that reads both."""
    siblings = [_add_func(draft, is_output=False) for _ in range(2)]
    total, scope = Source(draft.name("f"), 2, ("u32",), variables=VARS[:2]), Scope(list(VARS[:2]))
    terms = []
    for func in siblings:
        at = [expressions.coordinate(draft, scope, d) for d in range(func.rank)]
        terms.append(cast("u32", call(func, 0, at)))
    draft.define(f'{total.name} = io.func("{total.name}")')
    _assign(draft, total, [Node("other", v) for v in VARS[:2]], [node("u32", "({} - {})", *terms)])
    total.stages.append(Stage([Loop(v) for v in VARS[:2]], {func.name for func in siblings}))
    draft.sources += [*siblings, total]


def _drop_unread(draft: Draft) -> None:
    wanted = {source.name for source in draft.sources if source.region is not None}
    for source in reversed(draft.sources):
        if source.name in wanted:
            wanted.update(*(stage.reads for stage in source.stages))
    draft.sources = [source for source in draft.sources if source.name in wanted]


def add_pipeline(draft: Draft) -> None:
    """Draws the algorithm. Afterwards the draft's sources are those that the outputs reach."""
    if draft.chance(0.7, "param"):
        _add_params(draft)
    for _ in range(draft.random.choice([1, 1, 2])):
        _add_input(draft)
    for _ in range(draft.random.choice([0, 1, 1, 2, 2, 3, 4]) + draft.is_stencils):
        func = _add_func(draft, is_output=False)
        draft.sources.append(func)
        if func.rank and len(func.types) == 1 and draft.chance(0.1, "boundary"):
            _add_boundary(draft, func, _ranges(_region(draft, func.rank)))
        if len(func.types) == 1 and not draft.portable and draft.chance(0.06, "extern"):
            _add_extern(draft, func)
    if draft.is_stencils and draft.chance(0.4, "compute_with"):
        _add_siblings(draft)
    count = 2 if draft.chance(0.3, "outputs") else 1
    for output in [_add_func(draft, is_output=True) for _ in range(count)]:
        # There are always three ranges, so that shrinking can put any Func in its place.
        region = _region(draft, 3)
        output.region = region[: output.rank]
        draft.sources.append(output)
        draft.define(
            "io.output({}, {}, {})", Node("func", output.name), _layout(draft), _ranges(region)
        )
    _drop_unread(draft)
