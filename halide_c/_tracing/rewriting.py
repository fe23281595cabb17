"""Rewrites a function so that each step which could touch an array's memory calls a hook.

    u[1:] = f(a) + b    becomes    store(binary("add", call(f, a)(), b), u, slice(1, None, None))()

A hook that may compute something returns a function that does so. By the time that is called, the
temporaries that the hook was given are dead, and so are not computed. A call that we do not record
is made that way too, from the user's own frame, where warnings and `super` expect it.

Syntax with no rule here runs as it was written, after a flush. Inner functions are left alone,
since anyone may call them; they are rewritten in their turn if rewritten code does.
"""

from __future__ import annotations

import ast
import inspect
import itertools
from collections.abc import Sequence
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from .liveness import last_reads, parts_of
from .loops import Mentions
from .sources import HOOKS, UntraceableError, compile_like, definition_of

LIST_CHANGES = ("append", "insert", "pop")
_PROBE = "__probe__"  # A variable whose value has no other reference.
_loop_numbers = itertools.count()
_FRAME_GETTERS = {"_getframe", "currentframe"}
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _delete(*names: str) -> ast.stmt:
    return ast.Delete([ast.Name(name, ast.Del()) for name in names])


def _member(owner: str, name: str) -> ast.expr:
    return ast.Attribute(_load(owner), name, ast.Load())


def _hook(name: str, *arguments: Any) -> ast.Call:
    values = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(_member(HOOKS, name), values, [])


def _run(function: ast.expr) -> ast.Call:
    return ast.Call(function, [], [])


def _pick(index: int, *values: ast.expr) -> ast.expr:
    """Evaluates them all, in order."""
    return ast.Subscript(ast.Tuple([*values], ast.Load()), ast.Constant(index), ast.Load())


def _depth(target: ast.expr) -> int:
    """How many levels of a value an assignment to this unpacks."""
    if isinstance(target, ast.Tuple | ast.List):
        return 1 + max(map(_depth, target.elts), default=0)
    return _depth(target.value) if isinstance(target, ast.Starred) else 0


def _stored(*targets: ast.AST) -> set[str]:
    return {n.id for n in parts_of(*targets) if type(n) is ast.Name and type(n.ctx) is ast.Store}


def _is_simple(*trees: ast.expr | None) -> bool:
    return all(isinstance(tree, ast.Name | ast.Constant | None) for tree in trees)


def _is_fixed_slice(index: ast.expr) -> bool:
    """Whether it is made of constants, and gives a view of any array."""
    kinds = {type(each) for each in parts_of(index)}
    items = index.elts if isinstance(index, ast.Tuple) else [index]
    values = (each.value for each in parts_of(index) if isinstance(each, ast.Constant))
    return (
        ast.Slice in kinds
        and kinds <= {ast.Tuple, ast.Load, ast.Slice, ast.Constant, ast.UnaryOp, ast.USub}
        and not any(isinstance(each, ast.Tuple) for each in items)
        and all(type(value) is int or value is None or value is ... for value in values)
    )


def _resized(node: ast.AST) -> str | None:
    """The variable in `a.resize(...)`, which NumPy refuses if it counts a reference of ours.

    From Python 3.14 on that is any at all: even a bound method's, or the one from reading a cell.
    """
    match node:
        case ast.Call(ast.Attribute(ast.Attribute(_, "ndarray"), "resize"), [ast.Name(name), *_]):
            return name
        case ast.Call(ast.Attribute(ast.Name(name), "resize")):
            return name
    return None


class _Rewriter:
    """Builds a new tree, and leaves the old one whole for the loops that fall back on it."""

    def __init__(self, definition: ast.FunctionDef, code: CodeType) -> None:
        self.moves = last_reads(definition, code)
        self.locals = {*code.co_varnames, *code.co_cellvars}
        self.resized = self.locals.intersection(map(_resized, parts_of(definition)))
        self.temporaries = (f"__temporary_{number}__" for number in itertools.count())

    def value(self, node: ast.expr) -> ast.expr:
        return ast.copy_location(self.operation(node) or self.display(node), node)

    def operation(self, node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Name(name) if node in self.moves:
                released = _hook("released", node, name)
                return _pick(0, node, ast.NamedExpr(ast.Name(name, ast.Store()), released))
            case ast.Name() | ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                return node
            case ast.BinOp():
                return self.binary(node, False)
            case ast.UnaryOp(ast.Not(), operand):
                return ast.UnaryOp(ast.Not(), self.tested(operand))
            case ast.UnaryOp(op, operand):
                return _hook("unary", type(op).__name__, self.value(operand))
            case ast.Compare(left, [ast.Is() | ast.IsNot()] as ops, [right]):
                return ast.Compare(self.value(left), ops, [self.value(right)])
            case ast.Compare(left, [op], [right]):
                return _hook("binary", type(op).__name__, self.value(left), self.value(right))
            case ast.Compare(left, ops, rest) if _is_simple(left, *rest):
                return ast.Compare(_hook("shown", left), ops, [_hook("shown", e) for e in rest])
            case ast.BoolOp(op, [*tests, last]):
                return ast.BoolOp(op, [*map(self.tested, tests), self.value(last)])
            case ast.IfExp(test, body, orelse):
                return ast.IfExp(self.tested(test), self.value(body), self.value(orelse))
            case ast.NamedExpr(target, value):
                return ast.NamedExpr(target, self.assigned([target], self.value(value)))
            case ast.Attribute(owner, name) if name in LIST_CHANGES:
                return ast.Attribute(_hook("owner", self.changed(owner), name), name, ast.Load())
            case ast.Attribute(owner, name):
                return ast.Attribute(_hook("owner", self.value(owner), name), name, ast.Load())
            case ast.Subscript(ast.Name() as container, index) if _is_fixed_slice(index):
                return ast.Subscript(_hook("sliced", self.value(container)), index, ast.Load())
            case ast.Subscript(container, index):
                return _hook("item", self.value(container), self.value(index))
            case ast.Call(ast.Name("sum") as function, [ast.GeneratorExp() as terms], []):
                is_ours = _hook("is_builtin_sum", function)
                ours = _hook("total", self.comprehension(terms), _member(HOOKS, "newest_loop"))
                return ast.IfExp(is_ours, ours, self.as_written(node))
            case ast.Call(ast.Attribute(_, "resize")) if variable := _resized(node):
                is_array = _hook("is_array", _load(variable))
                return ast.IfExp(is_array, self.as_written(node), _run(self.call("call", node)))
            case ast.Call():
                return _run(self.call("call", node))
        return None

    def binary(self, node: ast.BinOp, is_inner: bool) -> ast.expr:
        operands = [
            self.binary(each, True) if isinstance(each, ast.BinOp) else self.value(each)
            for each in (node.left, node.right)
        ]
        is_literal = isinstance(node.right, ast.Constant)
        call = _hook("binary", type(node.op).__name__, *operands, is_inner, is_literal)
        return ast.copy_location(call, node)

    def display(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Slice():
                bounds = (node.lower, node.upper, node.step)
                return _hook("slice", *(self.value(each or ast.Constant(None)) for each in bounds))
            case ast.Starred(value):
                return ast.Starred(_hook("unpacked", self.value(value), 1), ast.Load())
            case ast.Tuple(items) | ast.List(items):
                return type(node)([*map(self.value, items)], ast.Load())
            case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
                return ast.Dict(keys, [*map(self.value, values)])
            case ast.ListComp():
                return self.comprehension(node)
            case ast.Lambda(arguments) if _is_simple(*arguments.defaults, *arguments.kw_defaults):
                return node
        return self.as_written(node)

    def as_written(self, node: ast.expr) -> ast.expr:
        return _pick(1, _hook("flushed", 0), node)

    def changed(self, container: ast.expr) -> ast.expr:
        if isinstance(container, ast.Name) and container.id in self.locals:
            return _hook("local", ast.Tuple([container, _load(_PROBE)], ast.Load()))
        return self.value(container)

    def assigned(self, targets: Sequence[ast.expr], value: ast.expr) -> ast.expr:
        return value if _stored(*targets) <= self.locals else _hook("published", value)

    def tested(self, node: ast.expr) -> ast.expr:
        return _hook("tested", self.value(node))

    def call(self, hook: str, node: ast.Call, *first: int) -> ast.Call:
        call = _hook(hook, *first, self.value(node.func), *map(self.value, node.args))
        for each in node.keywords:
            value = self.value(each.value) if each.arg else self.tested(each.value)
            call.keywords.append(ast.keyword(each.arg, value))
        return ast.copy_location(call, node)

    def iterable(self, node: ast.expr, target: ast.expr) -> ast.expr:
        match node:
            case ast.Call(ast.Name("zip" | "enumerate" | "reversed")):
                return self.call("iterate_call", node, _depth(target))
        return _hook("iterate", self.value(node), _depth(target))

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """As a loop does, it takes its original parts once it has shown that it is idle."""
        state, first = next(self.temporaries), node.generators[0]
        is_idle = _member(state, "is_idle")
        clauses = [
            ast.comprehension(
                self.target(each.target),
                ast.IfExp(is_idle, each.iter, self.iterable(each.iter, each.target)),
                [ast.IfExp(is_idle, test, self.tested(test)) for test in each.ifs],
                each.is_async,
            )
            for each in node.generators
        ]
        clauses[0].target = ast.Tuple(
            [clauses[0].target, ast.Name(state, ast.Store())], ast.Store()
        )
        clauses[0].iter = _hook("with_loop", self.iterable(first.iter, first.target))
        takes_original = ast.BoolOp(ast.Or(), [is_idle, _run(_member(state, "count_lap"))])
        return type(node)(ast.IfExp(takes_original, node.elt, self.value(node.elt)), clauses)

    def target(self, node: Any) -> Any:
        match node:
            case ast.Tuple(items) | ast.List(items):
                return type(node)([*map(self.target, items)], node.ctx)
            case ast.Starred(value):
                return ast.Starred(self.target(value), node.ctx)
            case ast.Attribute(owner, name):
                return ast.Attribute(_hook("published", self.value(owner)), name, node.ctx)
            case ast.Subscript(container, index):
                flushed = _hook("flushed", self.value(index))
                return ast.Subscript(self.value(container), flushed, node.ctx)
        return node

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [ast.copy_location(new, old) for old in body for new in self.statement(old)]

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr(value) | ast.Return(value) if value:
                return [type(node)(self.value(value))]
            case ast.Assign(targets, value):
                return [self.assignment(targets, self.value(value))]
            case ast.AnnAssign(ast.Name() as target, _, value) if value:
                return [self.assignment([target], self.value(value))]
            case ast.AugAssign():
                return self.augmented(node)
            case ast.If(test, body, orelse):
                return [ast.If(self.tested(test), self.block(body), self.block(orelse))]
            case ast.For() | ast.While():
                return self.loop(node)
            case ast.Assert(test, message):
                return [ast.Assert(self.tested(test), message and self.as_written(message))]
            case ast.Delete(targets):
                return [ast.Delete([*map(self.target, targets)])]
            case ast.With([first, *rest], body):
                inner: list[Any] = [ast.copy_location(ast.With(rest, body), node)] if rest else body
                guarded = ast.Try(self.block(inner), [], [], [ast.Expr(_hook("flushed", 0))])
                entry = ast.withitem(self.as_written(first.context_expr), first.optional_vars)
                return [ast.With([entry], [guarded])]
            case ast.Try(body, handlers, orelse, last):
                steps = next(self.temporaries)
                body = [*self.block(body), ast.Expr(_hook("end_try", _load(steps)))]
                rest_of = [*map(self.handler, handlers)], self.block(orelse), self.block(last)
                return [_assign(steps, _hook("begin_try")), ast.Try(body, *rest_of)]
            case ast.FunctionDef(args=arguments, decorator_list=[]):
                if _is_simple(*arguments.defaults, *arguments.kw_defaults):
                    return [node]
            case (
                ast.Return()
                | ast.Pass()
                | ast.Break()
                | ast.Continue()
                | ast.Global()
                | ast.Nonlocal()
            ):
                return [node]
        return [ast.Expr(_hook("flushed", 0)), node]

    def handler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        kind = node.type if not node.type or _is_simple(node.type) else self.as_written(node.type)
        return ast.copy_location(ast.ExceptHandler(kind, node.name, self.block(node.body)), node)

    def assignment(self, targets: list[ast.expr], value: ast.expr) -> ast.stmt:
        match targets:
            case [ast.Subscript(container, index)]:
                store = _hook("store", value, self.changed(container), self.value(index))
                return ast.Expr(_run(store))
        if depth := max(map(_depth, targets)):
            value = _hook("unpacked", value, depth)
        return ast.Assign([*map(self.target, targets)], self.assigned(targets, value))

    def augmented(self, node: ast.AugAssign) -> list[ast.stmt]:
        """`a[i] += b` evaluates `a` and `i` once, and then gets, adds in place and sets."""

        def updated(old: ast.expr) -> ast.expr:
            return _run(_hook("in_place", type(node.op).__name__, old, self.value(node.value)))

        if isinstance(node.target, ast.Name):
            return [self.assignment([node.target], updated(_load(node.target.id)))]
        owner, index = next(self.temporaries), next(self.temporaries)
        steps = [_assign(owner, self.value(node.target.value))]
        if isinstance(node.target, ast.Subscript):
            steps.append(_assign(index, self.value(node.target.slice)))
            old = _hook("item", _load(owner), _load(index))
            steps.append(ast.Expr(_run(_hook("store", updated(old), _load(owner), _load(index)))))
            return [*steps, _delete(owner, index)]
        member = ast.Attribute(_load(owner), node.target.attr, ast.Store())
        return [*steps, self.assignment([member], updated(self.value(member))), _delete(owner)]

    def mentions(self, node: ast.stmt) -> Mentions:
        """Only a statement that always assigns the same local variables, last, can be replayed."""
        if not isinstance(node, ast.Assign | ast.AugAssign | ast.Expr):
            return None
        parts = parts_of(node)
        stores = {type(each) for each in parts if type(getattr(each, "ctx", 0)) is ast.Store}
        assigned = _stored(*getattr(node, "targets", [getattr(node, "target", ast.Pass())]))
        is_mixed = assigned and not stores.isdisjoint((ast.Subscript, ast.Attribute))
        if is_mixed or not assigned <= self.locals or ast.NamedExpr in map(type, parts):
            return None
        read = {each.id for each in parts if type(each) is ast.Name and type(each.ctx) is ast.Load}
        read |= assigned if type(node) is ast.AugAssign else set()
        if self.resized & (read | assigned):  # Replaying would put them in cells.
            return None
        return (*sorted(read),), (*sorted(assigned),)

    def loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        """A loop has its body twice, and takes the original once it has shown that it is idle."""
        state, mentions = next(self.temporaries), [*map(self.mentions, node.body)]
        names = {name for each in mentions if each for group in each for name in group}
        inner: Any = ast.parse(f"lambda: [{', '.join(sorted(names))}]", mode="eval").body
        start = _assign(state, _hook("loop", next(_loop_numbers), (*mentions,), inner))

        def needs(position: int) -> ast.expr:
            return ast.Call(_member(state, "needs"), [ast.Constant(position)], [])

        traced: list[ast.stmt] = [
            ast.copy_location(ast.If(needs(position), self.block([each]), []), each)
            for position, each in enumerate(node.body)
        ]
        traced.append(ast.Expr(needs(len(traced))))
        is_idle, orelse = _member(state, "is_idle"), self.block(node.orelse)
        takes_original = ast.BoolOp(ast.Or(), [is_idle, _run(_member(state, "begin_lap"))])
        body: list[ast.stmt] = [ast.If(takes_original, node.body, traced)]
        if isinstance(node, ast.While):
            test = ast.IfExp(is_idle, node.test, self.tested(node.test))
            return [start, ast.While(test, body, orelse)]
        is_stored = any(
            isinstance(each, ast.Subscript | ast.Attribute) for each in parts_of(node.target)
        )
        if is_stored or not _stored(node.target) <= self.locals:
            return [ast.Expr(_hook("flushed", 0)), node]
        items = ast.Call(_member(state, "over"), [self.iterable(node.iter, node.target)], [])
        return [start, ast.For(node.target, items, body, orelse)]


def _located(node: Any, place: Any) -> Any:
    """As `ast.fix_missing_locations`, which takes four times as long."""
    fields = vars(node)
    if "lineno" in fields:
        place = node
    elif node._attributes:
        node.lineno, node.end_lineno = place.lineno, place.end_lineno
        node.col_offset, node.end_col_offset = place.col_offset, place.end_col_offset
    for name in node._fields:
        value = fields.get(name)
        for child in value if type(value) is list else (value,):
            if isinstance(child, ast.AST) and child._fields:
                _located(child, place)
    return node


def _variable_reader(node: ast.AST) -> str | None:
    """The name of a function that would see the variables that rewriting adds or releases."""
    match node:
        case ast.Name("locals" | "eval" | "exec" as name):
            return name
        case ast.Call(ast.Name("vars" | "dir" as name), []):
            return name
        case ast.Name(name) | ast.Attribute(_, name) if name in _FRAME_GETTERS:
            return name
    return None


class Rewritten(NamedTuple):
    """The code for every function that shares one definition."""

    code: CodeType
    cells: tuple[int, ...]  # Where each free variable is in the original's closure; HOOKS is last.

    def bind(self, function: FunctionType, hooks: CellType) -> FunctionType:
        """A function with the original's globals, variables and defaults, as they are now."""
        cells = (*(function.__closure__ or ()), hooks)
        closure = tuple([cells[index] for index in self.cells])
        bound = FunctionType(self.code, function.__globals__, None, function.__defaults__, closure)
        bound.__kwdefaults__ = function.__kwdefaults__
        return bound


def rewrite(function: FunctionType) -> Rewritten:
    """Raises UntraceableError if it cannot be done."""
    original = function.__code__
    if np.__version__.startswith("1."):
        raise UntraceableError("fusing follows the rules of NumPy 2, and this is NumPy 1")
    if original.co_flags & _SUSPENDS:
        raise UntraceableError("it is a generator or a coroutine")
    try:
        definition = definition_of(function)
        if name := next(filter(None, map(_variable_reader, parts_of(definition))), None):
            raise UntraceableError(f"it uses {name}")
        body = _Rewriter(definition, original).block(definition.body)
        definition.body = [_assign(_PROBE, ast.List([], ast.Load())), *body]
        code = compile_like(_located(definition, definition), original)
    except (SyntaxError, RecursionError) as error:
        raise UntraceableError(f"it cannot be rewritten: {error}") from None
    return Rewritten(code, tuple(map((*original.co_freevars, HOOKS).index, code.co_freevars)))
