"""Guesses the syntax tree of a function that has no source, as after `exec` or from a pipe.

It runs the bytecode on a stack of trees. A guess is used only if it compiles to the same code, so
this file knows just the usual shapes, and anything else may raise anything or give nonsense.
"""

from __future__ import annotations

import ast
import dis
import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

# These say nothing that the tree needs.
_SILENT = re.compile(
    "RESUME|NOP|PRECALL|PUSH_NULL|EXTENDED_ARG|MAKE_CELL|COPY_FREE_VARS|TO_BOOL|END_FOR|POP_ITER"
    "|NOT_TAKEN|GET_ITER|RETURN_GENERATOR"
)
_UNARY = {"UNARY_NEGATIVE": ast.USub, "UNARY_INVERT": ast.Invert, "UNARY_NOT": ast.Not}
_TESTS = {"IS_OP": (ast.Is, ast.IsNot), "CONTAINS_OP": (ast.In, ast.NotIn)}
_SCOPES = {"<listcomp>": ast.ListComp, "<genexpr>": ast.GeneratorExp}
_OPPOSITES = {"POP_JUMP_IF_TRUE": "POP_JUMP_IF_FALSE", "POP_JUMP_IF_NONE": "POP_JUMP_IF_NOT_NONE"}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_LOAD, _STORE = ast.Load(), ast.Store()
_SAVED = object()  # What a comprehension's variable held before, which is put back afterwards.


class _Step(NamedTuple):
    name: str
    value: Any  # For a jump, the position of the step that it leads to.
    text: str
    place: dis.Positions


def _main_path(code: CodeType) -> Iterator[dis.Instruction]:
    """Leaves out what the compiler adds to the program, from Python 3.12 on."""
    every, resume = [*dis.get_instructions(code)], 0
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    clean_up = min((entry.target for entry in entries), default=len(code.co_code))
    for i, each in enumerate(every):
        ahead = [other.opname for other in every[i : i + 3]]
        if ahead == ["COPY", "LOAD_COMMON_CONSTANT", "IS_OP"]:  # A shortcut for `any` and the like.
            resume = max(resume, next(e.argval for e in every[i:] if "JUMP" in e.opname))
        pops_iterator = each.opname == "POP_TOP" and every[i - 1].opname == "END_FOR"
        if resume <= each.offset < clean_up and not (pops_iterator and sys.version_info >= (3, 13)):
            yield each


def _steps(code: CodeType) -> list[_Step]:
    """The same for each version of Python, as far as that is easy."""
    steps, positions = list[_Step](), {}
    for each in _main_path(code):
        positions[each.offset], place = len(steps), each.positions
        assert place
        name = re.sub("_BORROW|_CHECK|(?<=POP_JUMP)_(FOR|BACK)WARD", "", each.opname)
        if pair := re.fullmatch("(.+_FAST)_(.+_FAST)", name):
            steps += [_Step(*s, "", place) for s in zip(pair.groups(), each.argval, strict=True)]
        elif name == "KW_NAMES":
            steps.append(_Step(name, code.co_consts[each.arg or 0], "", place))
        elif name == "RETURN_CONST":
            steps += [_Step(n, each.argval, "", place) for n in ("LOAD_CONST", "RETURN_VALUE")]
        elif name == "JUMP_BACKWARD" and steps[-1].name in _OPPOSITES and steps[-1].place == place:
            # From 3.12 on, a test that leads backwards is the opposite test, and then a jump.
            steps[-1] = _Step(_OPPOSITES[steps[-1].name], each.argval, "", place)
        elif not _SILENT.fullmatch(name):
            steps.append(_Step(name, each.argval, each.argrepr, place))
    for i, step in enumerate(steps):
        if re.search("JUMP|FOR_ITER", step.name):
            steps[i] = step._replace(value=positions[step.value])
    _share_endings(steps)
    return steps


def _share_endings(steps: list[_Step]) -> None:
    """The compiler copies a short ending instead of jumping to it. This puts the jump back."""
    ends = [i + 1 for i, step in enumerate(steps) if step.name == "RETURN_VALUE"]
    for end in ends:
        last = max(each for each in ends if each == end or steps[each - 1] == steps[end - 1])
        count = 0
        while end < last - count and steps[end - count - 1] == steps[last - count - 1]:
            count += 1
        if count and steps[end - 2].place != steps[end - 1].place:  # Not an implied `return None`.
            jump = _Step("JUMP_FORWARD", last - count, "", steps[end - 1].place)
            steps[end - count : end] = [jump._replace(name="NOP")] * (count - 1) + [jump]


def _at(node: Any, place: Any) -> Any:
    for name in node._attributes:
        setattr(node, name, getattr(place, name) or 0)
    return node


def _constant(value: Any, place: Any) -> Any:
    if type(value) is slice:
        bounds = value.start, value.stop, value.step
        return _at(ast.Slice(*(None if n is None else _constant(n, place) for n in bounds)), place)
    if type(value) is tuple and slice in map(type, value):
        return _at(ast.Tuple([_constant(each, place) for each in value], _LOAD), place)
    if type(value) is int and value < 0:
        return _at(ast.UnaryOp(ast.USub(), _constant(-value, place)), place)
    return _at(ast.Constant(value), place)


def _parsed(text: str) -> Any:
    return ast.parse(text, mode="eval").body


def _negated(test: Any) -> Any:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return _at(ast.UnaryOp(ast.Not(), test), test)


def _without_last_continue(body: list[Any]) -> list[Any]:
    return body[:-1] if len(body) > 1 and isinstance(body[-1], ast.Continue) else body


class _Reader:
    def __init__(self, code: CodeType) -> None:
        self.steps, self.next = _steps(code), 0
        self.stack: list[Any] = []
        self.stores: list[tuple[Any, Any]] = []  # The targets and values of one statement.
        self.order: dict[ast.AST, int] = {}  # When each value was pushed.
        self.keywords: tuple[str, ...] = ()
        self.loop_end = len(self.steps) + 1

    def pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def put(self, value: Any, place: Any) -> None:
        self.stack.append(_at(value, place))
        self.order[value] = self.next

    def push(self, step: _Step) -> bool:
        """Returns whether the step is part of an expression."""
        if step.name == "KW_NAMES":
            self.keywords = step.value
        elif value := self.expression(step):
            self.put(value, step.place)
        else:
            return False
        return True

    def block(self, end: int) -> list[Any]:
        body: list[Any] = []
        begin = self.next  # Of the statement.
        while self.next < end:
            begin = begin if self.stack else self.next
            step, self.next = self.steps[self.next], self.next + 1
            if step.name == "FOR_ITER" and self.stack[-3:-2] == [_SAVED]:
                loop = self.for_loop(step.value)
                self.put(_comprehension(ast.ListComp, loop), self.stack.pop())
            elif step.name == "FOR_ITER":
                body.append(_at(self.for_loop(step.value), step.place))
            elif step.name.startswith("POP_JUMP"):
                body += self.branch(step, begin, end)
            elif not self.push(step):
                body += (_at(each, step.place) for each in self.statements(step))
        return body

    def loop_body(self, end: int, after: int) -> list[Any]:
        outer, self.loop_end = self.loop_end, after
        body, self.loop_end, self.next = self.block(end), outer, after
        return _without_last_continue(body)

    def for_loop(self, end: int) -> ast.For:
        items, outer, self.stack = self.stack.pop(), self.stack, [ast.Pass()]
        (first, *body), self.stack = self.loop_body(end, end), outer
        return ast.For(first.targets[0], items, body, [])

    def condition(self, jump: _Step) -> tuple[Any, int]:
        """What must hold to go on from here, and where to go otherwise."""
        test, target = self.stack.pop(), jump.value
        if jump.name.endswith("NONE"):
            is_none = ast.Is() if "NOT" in jump.name else ast.IsNot()
            test = _at(ast.Compare(test, [is_none], [_constant(None, test)]), test)
        test = _negated(test) if jump.name.endswith("TRUE") else test
        while True:  # The next test joins this one if they lead to the same places.
            start, stack = self.next, [*self.stack]
            while self.push(step := self.steps[self.next]):
                self.next += 1
            self.next += 1
            if step.name.startswith("POP_JUMP") and len(self.stack) > len(stack):
                other, goal = self.condition(step)
                if goal == target:
                    test = _at(ast.BoolOp(ast.And(), [test, other]), test)
                    continue
                if target == self.next and step.place.lineno == jump.place.lineno:
                    test, target = _at(ast.BoolOp(ast.Or(), [_negated(test), other]), test), goal
                    continue
            self.next, self.stack = start, stack
            return test, target

    def branch(self, jump: _Step, begin: int, end: int) -> list[Any]:
        test, target = self.condition(jump)
        start, stop = self.next, min(target if target >= self.next else end, end)
        last, depth = self.steps[stop - 1], len(self.stack)
        if "JUMP" in last.name and last.value == start:  # The test is repeated at the bottom.
            return [_at(ast.While(test, self.loop_body(stop - (start - begin), stop), []), test)]
        if "JUMP" in last.name and last.value == begin:  # From 3.14 on it is not.
            return [_at(ast.While(test, self.loop_body(stop, stop), []), test)]
        has_else = last.name == "JUMP_FORWARD" and stop < last.value < self.loop_end
        body, self.next = self.block(stop - has_else), stop
        orelse = self.block(min(last.value, end)) if has_else else []
        if (count := (len(self.stack) - depth) // 2) > 0:  # Any more are of a copied ending.
            (other, *rest), (first, *_) = self.pop(count), self.pop(count)
            self.put(ast.IfExp(test, first, other), test)
            self.stack += rest
            return []
        if isinstance(body[0], ast.Assert):
            return [_at(ast.Assert(_negated(test), body[0].msg), body[0])]
        return [_at(ast.If(test, body, orelse), test)]

    def subscript(self, name: str, context: ast.expr_context) -> ast.Subscript:
        index = self.slice(2) if name.endswith("SLICE") else self.stack.pop()
        return ast.Subscript(self.stack.pop(), index, context)

    def slice(self, count: int) -> Any:
        bounds = self.pop(count)
        return _at(ast.Slice(*bounds), bounds[0])

    def call(self, count: int) -> Any:
        """Where there seem to be no arguments, one may be in the place of a method's `self`."""
        below = self.stack[-2] if not count and len(self.stack) > 1 else None
        if isinstance(below, ast.Assert):
            return ast.Assert(*self.pop(2))
        if (
            isinstance(below, ast.ListComp | ast.GeneratorExp)
            and getattr(below.generators[0].iter, "id", "") == ".0"
        ):
            below.generators[0].iter = self.pop(2)[1]
            return below
        names, self.keywords = self.keywords, ()
        named = [
            _at(ast.keyword(n, v), v) for n, v in zip(names, self.pop(len(names)), strict=True)
        ]
        function, *arguments = self.pop(1 + count - len(names))
        return ast.Call(function, arguments, named)

    def expression(self, step: _Step) -> Any:
        """What the step pushes, if that is all that it does."""
        name, value = step.name, step.value
        match name:
            case "LOAD_FAST" | "LOAD_GLOBAL" | "LOAD_DEREF" | "LOAD_CLOSURE":
                return ast.Name(value, _LOAD)
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                return _constant(value, step.place)
            case "LOAD_ASSERTION_ERROR" | "LOAD_COMMON_CONSTANT":
                return ast.Assert(ast.Constant(False))
            case "LOAD_ATTR" | "LOAD_METHOD":
                return ast.Attribute(self.stack.pop(), value, _LOAD)
            case "BINARY_SUBSCR" | "BINARY_SLICE":
                return self.subscript(name, _LOAD)
            case "BINARY_OP" if step.text == "[]":
                return self.subscript(name, _LOAD)
            case "BINARY_OP":
                left, right = self.pop(2)
                operation = ast.BinOp(left, _parsed(f"a {step.text.rstrip('=')} b").op, right)
                return ast.Expr(operation) if step.text.endswith("=") else operation
            case "COMPARE_OP" | "IS_OP" | "CONTAINS_OP":
                left, right = self.pop(2)
                ops = [_TESTS[name][value]()] if name in _TESTS else _parsed(f"a {value} b").ops
                return ast.Compare(left, ops, [right])
            case "UNARY_NEGATIVE" | "UNARY_INVERT" | "UNARY_NOT":
                return ast.UnaryOp(_UNARY[name](), self.stack.pop())
            case "BUILD_SLICE":
                return self.slice(value)
            case "BUILD_TUPLE" | "BUILD_LIST":
                return (ast.Tuple if "TUPLE" in name else ast.List)(self.pop(value), _LOAD)
            case "LIST_EXTEND":
                start, rest = self.pop(2)
                return ast.List([*start.elts, *(_constant(v, rest) for v in rest.value)], _LOAD)
            case "BUILD_MAP":
                items = self.pop(2 * value)
                return ast.Dict(items[::2], items[1::2])
            case "BUILD_CONST_KEY_MAP":
                keys = self.stack.pop()
                return ast.Dict([_constant(key, keys) for key in keys.value], self.pop(value))
            case "CALL_KW":
                self.keywords = self.stack.pop().value
                return self.call(value)
            case "CALL":
                return self.call(value)
            case "MAKE_FUNCTION":
                inner = _inner(self.stack.pop().value)
                self.pop((value or 0).bit_count())
                return inner
            case "SET_FUNCTION_ATTRIBUTE":
                return self.pop(2)[1]
        return None

    def statements(self, step: _Step) -> Iterator[Any]:
        name, value, stack = step.name, step.value, self.stack
        match name:
            case "LOAD_FAST_AND_CLEAR":
                stack.append(_SAVED)
            case "COPY":
                stack.append(stack[-value])
            case "SWAP" if len(stack) >= value:  # Otherwise it is with a loop's iterator.
                stack[-1], stack[-value] = stack[-value], stack[-1]
            case "POP_TOP" if stack and self.steps[self.next - 2].name != "SWAP":
                yield ast.Expr(stack.pop())
            case "LIST_APPEND" | "YIELD_VALUE":
                yield ast.Expr(stack.pop())
            case "RETURN_VALUE":
                yield ast.Return(stack.pop())
            case "RAISE_VARARGS":
                error = stack.pop()
                yield error if isinstance(error, ast.Assert) else ast.Raise(error)
            case "JUMP_BACKWARD" | "JUMP_FORWARD":
                yield ast.Continue() if value < self.next else ast.Break()
            case "STORE_FAST" | "STORE_DEREF":
                yield from self.store(ast.Name(value, _STORE), step)
            case "STORE_ATTR":
                yield from self.store(ast.Attribute(stack.pop(), value, _STORE), step)
            case "STORE_SUBSCR" | "STORE_SLICE":
                yield from self.store(self.subscript(name, _STORE), step)
            case "UNPACK_SEQUENCE":
                target = ast.Tuple([], _STORE)
                stack[-1:-1] = [target.elts] * value
                yield from self.store(target, step)

    def store(self, target: Any, step: _Step) -> Iterator[Any]:
        value = self.stack.pop()
        _at(target, step.place)
        if isinstance(value, list):
            value.append(target)
        elif isinstance(value, ast.Expr) and isinstance(value.value, ast.BinOp):
            yield ast.AugAssign(target, value.value.op, value.value.right)
        elif isinstance(value, ast.FunctionDef):
            yield value
        elif value is not _SAVED:
            self.stores.append((target, value))
        if self.stores and not self.stack:
            stores, self.stores = self.stores, []
            if all(each is stores[0][1] for _, each in stores):
                yield ast.Assign([each for each, _ in stores], stores[0][1])
            else:
                stores.sort(key=lambda pair: self.order[pair[1]])
                targets, values = zip(*stores, strict=True)
                left = _at(ast.Tuple([*targets], _STORE), target)
                yield ast.Assign([left], _at(ast.Tuple([*values], _LOAD), target))


def _comprehension(kind: Any, node: Any) -> Any:
    """From the loops and tests that it stands for."""
    clauses = []
    while not isinstance(node, ast.Expr):
        if isinstance(node, ast.For):
            clauses.append(ast.comprehension(node.target, node.iter, [], 0))
        else:
            clauses[-1].ifs.append(node.test)
        node = node.body[0]
    return kind(node.value, clauses)


def _inner(code: CodeType) -> Any:
    definition = decompile(code)
    first = definition.body[0]
    if code.co_name == "<lambda>":
        return ast.Lambda(definition.args, first.value)
    return _comprehension(_SCOPES[code.co_name], first) if code.co_name in _SCOPES else definition


def decompile(code: CodeType) -> Any:
    """A FunctionDef, with no defaults."""
    reader, (names, star, stars) = _Reader(code), inspect.getargs(code)
    parts = [name.replace(".", "_") for name in names]
    parts[code.co_argcount : code.co_argcount] = [f"*{star or ''}"] * bool(
        star or code.co_kwonlyargcount
    )
    parts[code.co_posonlyargcount : code.co_posonlyargcount] = "/" * bool(code.co_posonlyargcount)
    parts += [f"**{stars}"] * bool(stars)
    definition: Any = ast.parse(f"def f({', '.join(parts)}): pass").body[0]
    definition.name, definition.body = code.co_name, reader.block(len(reader.steps))
    definition.lineno = definition.end_lineno = code.co_firstlineno
    return definition
