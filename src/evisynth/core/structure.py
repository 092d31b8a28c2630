"""Frozen values from plain data and back, by their own field definitions."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.plain import plain

type Leaves = dict[tuple[str, ...], Any]  # by their paths, such as ("moderators", "year")

_WORDS = {str: "text", float: "a number", int: "a whole number", bool: "true or false"}


@cache
def defaults_of(kind: Any) -> dict[str, Any]:
    return {
        f.name: f.default if f.default_factory is dataclasses.MISSING else f.default_factory()
        for f in dataclasses.fields(kind)
    }


@cache
def annotations(kind: Any) -> dict[str, Any]:
    return {f.name: f.type for f in dataclasses.fields(kind)}


@cache
def further_fields(kind: Any) -> tuple[str, ...]:
    """The keyword-only ones, which are stored and exchanged with no code of their own."""
    return tuple(f.name for f in dataclasses.fields(kind) if f.kw_only)


def fields_of(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in annotations(value.__class__)}


def sparse(value: Any) -> Any:
    """Plain data, without the fields that have their default or no finite value."""
    if isinstance(value, str | float | int):
        return plain(value)
    if hasattr(value, "__dataclass_fields__"):
        own = defaults_of(value.__class__).items()
        fields = {n: sparse(item) for n, default in own if (item := getattr(value, n)) != default}
        return {name: item for name, item in fields.items() if item is not None}
    if isinstance(value, Mapping):
        return {key: sparse(item) for key, item in value.items()}
    return plain(value)


def further_values(value: Any) -> dict[str, Any]:
    """Those of the further fields that are set."""
    defaults = defaults_of(value.__class__)
    found = ((name, getattr(value, name)) for name in further_fields(value.__class__))
    return {name: item for name, item in found if item != defaults[name]}


def with_further[T](value: T, data: Mapping[str, Any]) -> T:
    """With some fields taken from plain data."""
    kind: Any = type(value)
    types = annotations(kind)
    fields = {name: from_plain(types[name], item, name) for name, item in data.items()}
    return dataclasses.replace(value, **fields) if fields else value  # type: ignore[type-var]


def leaves(data: Mapping[str, Any], path: tuple[str, ...] = ()) -> Leaves:
    flat: Leaves = {}
    for name, item in data.items():
        if isinstance(item, dict):
            flat |= leaves(item, (*path, name))
        else:
            flat[*path, name] = item
    return flat


def nested(flat: Leaves) -> dict[str, Any]:
    """The inverse of `leaves`."""
    data: dict[str, Any] = {}
    for (*parents, name), item in flat.items():
        node = data
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = item
    return data


def from_plain(kind: Any, data: Any, place: str = "") -> Any:
    """The inverse of `plain` and `sparse`, with types checked. A lacking number is infinite."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if data is None and NoneType in arguments:
            return None
        is_text = isinstance(data, str)
        kinds = sorted(arguments, key=lambda k: (k is NoneType, (k is str) != is_text))
        return from_plain(kinds[0], data, place)
    if origin is Literal:
        return _expect(data in arguments, data, place, f"one of {one_of(arguments)}")
    if origin is tuple:
        _expect(isinstance(data, list | tuple), data, place, "a list")
        kinds = [arguments[0]] * len(data) if arguments[-1] is ... else list(arguments)
        _expect(len(data) == len(kinds), data, place, f"a list of {len(kinds)}")
        return tuple(from_plain(k, item, place) for k, item in zip(kinds, data, strict=True))
    if origin is Mapping:
        _expect(isinstance(data, Mapping), data, place, "a table of names and values")
        return {str(k): from_plain(arguments[1], v, f"{place}.{k}") for k, v in data.items()}
    if dataclasses.is_dataclass(kind):
        return _record(kind, data, place)
    if kind is float and data is None:
        return math.inf
    if kind in (float, int) and type(data) in (float, int) and abs(data) < 1e300:
        return _expect(kind is float or data % 1 == 0, kind(data), place, _WORDS[kind])
    return _expect(kind in (str, bool) and isinstance(data, kind), data, place, _WORDS[kind])


def _record(kind: Any, data: Any, place: str) -> Any:
    _expect(isinstance(data, Mapping), data, place, "a table of names and values")
    types, prefix = annotations(kind), f"{place}." if place else ""
    if unknown := data.keys() - types.keys():
        raise EvisynthError(
            f"{prefix}{min(unknown)}: there is no such field.", f"Choose from {one_of(types, 40)}."
        )
    required = {name: None for name, d in defaults_of(kind).items() if d is dataclasses.MISSING}
    return kind(**{k: from_plain(types[k], v, prefix + k) for k, v in {**required, **data}.items()})


def _expect(holds: bool, data: Any, place: str, wanted: str) -> Any:
    if not holds:
        problem = "missing" if data is None else f"{data!r:.60} is not possible"
        raise EvisynthError(f"{place}: {problem}.", f"Give {wanted}.")
    return data
