"""Expressions about where a pipeline is compiled for, and who calls it."""

from __future__ import annotations

from enum import Enum
from functools import cache

from .. import _native
from .._base.target_enums import TargetArch, TargetFeature, TargetOS
from .._base.type import Handle, TypeLike, UInt, as_type
from .expr import Expr
from .param import Param

__all__ = [
    "target_arch_is",
    "target_bits",
    "target_has_feature",
    "target_natural_vector_size",
    "target_os_is",
    "user_context_value",
]

_ARCH, _OS, _FEATURE, _BITS, _VECTOR_SIZE = range(5)  # Question, of csrc/lang/target_query.h.


def _whether(question: int, subject: Enum, kind: type[Enum]) -> Expr:
    if not isinstance(subject, kind):
        raise TypeError(f"Expected a member of hl.{kind.__name__}, not {subject!r}.")
    return _native.target_query(question, subject.value) != 0


def target_arch_is(arch: TargetArch, /) -> Expr:
    """Whether the pipeline is being compiled for this architecture."""
    return _whether(_ARCH, arch, TargetArch)


def target_os_is(os: TargetOS, /) -> Expr:
    """Whether the pipeline is being compiled for this operating system."""
    return _whether(_OS, os, TargetOS)


def target_has_feature(feature: TargetFeature, /) -> Expr:
    """Whether the pipeline is being compiled for a target with this feature."""
    return _whether(_FEATURE, feature, TargetFeature)


def target_bits() -> Expr:
    """The width of an address on the target."""
    return _native.target_query(_BITS, 0)


def target_natural_vector_size(type: TypeLike, /) -> Expr:
    """How many elements of the type the target's arithmetic takes at once."""
    type = as_type(type)
    return _native.target_query(_VECTOR_SIZE, type._fields[0] + 256 * type.bits())


@cache
def _user_context() -> Param:
    return Param(
        Handle(), "__user_context", _native.reinterpret(Handle(), _native.cast(UInt(64), 0))
    )


def user_context_value() -> Expr:
    """The pointer that a function compiled for `user_context` is given first. Otherwise null."""
    return Expr(_user_context())


def user_contexts_in(pipeline: _native.PipelineBase) -> list[Param]:
    """The `__user_context` Param if the pipeline uses it: the one input that need not be listed."""
    if not _user_context.cache_info().currsize:
        return []
    return [
        each for each in pipeline._new_executable(None, "host").originals if each is _user_context()
    ]
