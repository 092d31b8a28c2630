"""Checking a frozen analysis before a command uses it, and comparing the command with it."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evisynth.commands.common.declaring import Options, given
from evisynth.commands.common.frozen import Departure, Registration, freezable
from evisynth.commands.report.options import ChainOptions
from evisynth.commands.report.recomputing import Recomputed, fixed_defaults
from evisynth.commands.report.verify import verified
from evisynth.core.estimate import Collection
from evisynth.core.plain import plain
from evisynth.core.progress import Stages
from evisynth.core.text import same_value
from evisynth.store.frozen import Contents, intact_contents

# A registered default gives way to the typed option that it cannot be combined with.
_BAYESIAN_ONLY = ("tau_prior",)


def registration_of(path: Path, options: Options) -> Registration:
    checked, recomputed, contents = checked_file(path, options.progress)
    taken = freezable(type(options)) & freezable(ChainOptions)
    supplied = dict(recomputed.explicit)
    if "target" not in taken:  # a command that is given a size, and finds none, gets the plan's
        supplied |= _planned_size(contents)
    typed = {name: value for name, value in options.given().items() if name in taken}
    departures = tuple(_departures(typed, fixed_defaults() | recomputed.from_data | supplied))
    if typed.get("method", "bayes") != "bayes":
        supplied = {name: v for name, v in supplied.items() if name not in _BAYESIAN_ONLY}
    supplied = {name: v for name, v in supplied.items() if name in taken and name not in typed}
    return replace(checked, departures=departures, options=supplied)


@dataclass(frozen=True)
class _File:
    path: Path
    folder: Path  # from which the path starts
    content: bytes | None  # so that an edited file is checked again
    stages: Stages = field(compare=False)


def checked_file(path: Path, stages: Stages) -> tuple[Registration, Recomputed, Contents]:
    content = path.read_bytes() if path.is_file() else None
    return _checked(_File(path, Path.cwd(), content, stages))


@functools.lru_cache(maxsize=1)  # a report asks twice, and so does an interim look
def _checked(file: _File) -> tuple[Registration, Recomputed, Contents]:
    contents = intact_contents(file.path)
    result, recomputed = verified(file.path, contents, [], file.stages)
    return result.as_registration(file.path), recomputed, contents


def _planned_size(contents: Contents) -> dict[str, int]:
    plan = contents.results.get("plan") or {}
    chosen = plan["fallback"] if plan.get("falls_back") else plan
    return given(subjects=chosen.get("subjects"), items=chosen.get("items"))


def _departures(typed: Mapping[str, Any], registered: Mapping[str, Any]) -> Iterator[Departure]:
    for name, value in typed.items():
        then, now = _words(name, registered.get(name)), _words(name, value)
        if len(then) != len(now) or not all(map(same_value, then, now)):
            yield Departure(name, " ".join(then) or "none", " ".join(now))


def _words(name: str, value: Any) -> list[str]:
    """A value as it is typed, so that `48`, `[48]` and `"48"` are one."""
    if isinstance(value, Collection):
        return [value.effect.name]
    if isinstance(value, bool):
        return ["on" if value else "off"]
    if value is None or plain(value) == []:
        return []
    return [word for word in ChainOptions.declared[name].words(plain(value)) if word[:2] != "--"]
