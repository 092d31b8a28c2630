"""Values as columns and back, by the names of their fields. It needs no SQLModel.

The further fields share one column of JSON, `details`, so that a new one needs no migration.
"""

import dataclasses
import json
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import repeat
from operator import attrgetter
from typing import Any, get_origin

from evisynth.core.structure import (
    annotations,
    defaults_of,
    from_plain,
    further_fields,
    further_values,
    sparse,
)

type Columns = dict[str, Sequence[Any]]

to_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def _mapping_texts(values: Iterable[Mapping[str, Any]]) -> Iterable[str | None]:
    text = lru_cache(1024)(lambda items: to_json(dict(items)))  # moderators recur
    return (text(tuple(value.items())) if value else None for value in values)


def _mappings(texts: Sequence[str | None]) -> Iterable[Any]:
    """Parsed as one array, which is several times as fast."""
    values: list[Any] = json.loads(whole := f"[{','.join([text or '{}' for text in texts])}]")
    if len(values) != len(texts):
        raise json.JSONDecodeError("Extra data", whole, 0)
    return values


# How a column that SQLite has no type for is written and read.
_WRITE: dict[Any, Callable[[Any], Any]] = {
    Mapping: _mapping_texts,
    tuple: partial(map, to_json),
    bool: partial(map, int),
}
_READ: dict[Any, Callable[[Any], Any]] = {
    Mapping: _mappings,
    tuple: lambda texts: map(tuple, map(json.loads, texts)),
    bool: partial(map, bool),
}


@cache
def _types(kind: Any) -> dict[str, Any]:
    return {f.name: get_origin(f.type) or f.type for f in dataclasses.fields(kind) if not f.kw_only}


def columns_of(kind: type, values: Sequence[Any]) -> Columns:
    columns: Columns = {}
    for name, annotation in _types(kind).items():
        cells: Iterable[Any] = map(attrgetter(name), values)
        columns[name] = list(_WRITE[annotation](cells) if annotation in _WRITE else cells)
    columns["details"] = _details(kind, values)
    return columns


def _details(kind: type, values: Sequence[Any]) -> list[str | None]:
    cells: list[str | None] = []
    further = attrgetter("__class__", *further_fields(kind))
    previous = text = None
    for value in values:  # most rows have those of the row before
        if (current := further(value)) != previous:
            found = further_values(value)
            previous, text = current, to_json(sparse(found)) if found else None
        cells.append(text)
    return cells


def values_of(kind: Any, columns: Columns) -> list[Any]:
    """Filled column by column, which takes half the time of a frozen class's own `__init__`."""
    count = len(next(iter(columns.values())))
    values = list(map(object.__new__, repeat(kind, count)))
    details = columns.get("details") or [None] * count
    further = {text: _further(kind, text) for text in set(details)}
    cells = {
        name: _READ[annotation](columns[name]) if annotation in _READ else columns[name]
        for name, annotation in _types(kind).items()
    }
    for name in further_fields(kind):
        cells[name] = map({text: own[name] for text, own in further.items()}.get, details)
    for name, column in cells.items():
        deque(map(object.__setattr__, values, repeat(name), column), maxlen=0)
    return values


def _further(kind: Any, text: str | None) -> dict[str, Any]:
    types, stored = annotations(kind), json.loads(text or "{}")
    return defaults_of(kind) | {n: from_plain(types[n], item, n) for n, item in stored.items()}


def fetched(cursor: sqlite3.Cursor) -> Columns:
    names = [description[0] for description in cursor.description]
    rows = cursor.fetchall()
    return dict(zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True))
