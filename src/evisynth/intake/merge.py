"""What importing a file would do to the estimates that are stored."""

import dataclasses
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evisynth.core.estimate import Estimate
from evisynth.core.plain import plain
from evisynth.core.record import Imported
from evisynth.intake.entry import DERIVED

_FIELDS = tuple(f.name for f in dataclasses.fields(Estimate))


@dataclass(frozen=True)
class Merge:
    added: list[Estimate] = field(default_factory=list)
    # By id: the row as the file has it, and with the edits that were made in the store.
    changed: dict[int, tuple[Estimate, Estimate]] = field(default_factory=dict)
    dropped: list[int] = field(default_factory=list)  # no longer in the file that they came from
    removed_here: list[Estimate] = field(default_factory=list)  # in the file, and removed by hand
    unchanged: list[int] = field(default_factory=list)


def plan_merge(
    rows: Sequence[Estimate],
    origin: str | None,
    stored: Mapping[int, Estimate],
    imports: Mapping[int, Imported],
    whole: bool,
) -> Merge:
    """Pairs the file's rows with stored ones, by label and then by what else they share.

    A row is compared with what was last imported, so edits made since are no difference.
    `whole` says that the file holds every field, so that an absent one is meant to be absent.
    """
    if not stored and not imports:
        return Merge(list(rows))
    before = dict(stored) | {key: past.estimate for key, past in imports.items()}
    if len(before) == len(stored) and list(rows) == list(before.values()):
        return Merge(unchanged=list(stored))
    free, waiting = dict.fromkeys(before), dict(enumerate(rows))
    pairs: dict[int, int] = {}

    def pair(key_of: Callable[[Estimate], Hashable], among: Mapping[int, Estimate]) -> None:
        queues: dict[Hashable, deque[int]] = defaultdict(deque)
        for key in free if waiting else ():
            if key in among:
                queues[key_of(among[key])].append(key)
        for position, row in list(waiting.items()) if queues else ():
            if queue := queues.get(key_of(row)):
                pairs[position] = queue.popleft()
                del free[pairs[position]], waiting[position]

    ours = {key for key, past in imports.items() if origin and past.origin == origin}
    present = {key: before[key] for key in stored}
    for among in (present, stored, before):
        pair(_everything, among)
    for key_of in (_description, _figures, _label_and_paper):
        pair(key_of, present)
        pair(key_of, stored)
    # A label under another paper is another study, unless one of the two names no paper.
    paperless = {row.study for row in waiting.values() if row.paper is None}
    pair(
        lambda row: row.study,
        {k: r for k, r in present.items() if k in ours or r.paper is None or r.study in paperless},
    )

    merge = Merge(list(waiting.values()), dropped=[k for k in free if k in ours and k in stored])
    for position, key in sorted(pairs.items()):
        row = rows[position]
        if key not in stored:
            merge.removed_here.append(row)
        elif row in (before[key], stored[key]):
            merge.unchanged.append(key)
        else:
            # Another table says nothing about the fields that it lacks.
            base = before[key] if whole or key in ours else Estimate("", 0.0, 0.0)
            if (merged := _three_way(base, row, stored[key])) == stored[key]:
                merge.unchanged.append(key)
            else:
                merge.changed[key] = (row, merged)
    return merge


def known_spellings(names: Iterable[str], stored: Iterable[Estimate]) -> dict[str, str]:
    """For moderators that are stored in another letter case, the name that they have there."""
    known = dict.fromkeys(name for row in stored for name in row.moderators)
    folded = {name.casefold(): name for name in known}
    return {n: folded[n.casefold()] for n in names if n not in known and n.casefold() in folded}


def with_known_names(rows: Sequence[Estimate], stored: Iterable[Estimate]) -> Sequence[Estimate]:
    """So that `Language` and `language` do not become two moderators."""
    spellings = known_spellings({name for row in rows for name in row.moderators}, stored)
    if not spellings:
        return rows
    return [
        replace(row, moderators={spellings.get(k, k): v for k, v in row.moderators.items()})
        for row in rows
    ]


def _label_and_paper(row: Estimate) -> Hashable:
    return row.study, row.paper


def _description(row: Estimate) -> Hashable:
    return row.study, row.paper, row.sample, *sorted(row.moderators.items())


def _figures(row: Estimate) -> Hashable:
    return row.study, row.paper, row.estimate, row.se


def _everything(row: Estimate) -> Hashable:
    return row.study, row.paper, row.sample, row.estimate, row.se, *sorted(row.moderators.items())


def _three_way(base: Estimate, theirs: Estimate, ours: Estimate) -> Estimate:
    """`ours`, with whatever changed from `base` to `theirs`."""
    names = {name for name in _FIELDS if getattr(base, name) != getattr(theirs, name)}
    if names & {*DERIVED}:
        names |= {*DERIVED}
    moderators = dict(ours.moderators)
    for name in {**base.moderators, **theirs.moderators}:
        if name not in theirs.moderators:
            moderators.pop(name, None)
        elif base.moderators.get(name) != theirs.moderators[name]:
            moderators[name] = theirs.moderators[name]
    taken: dict[str, Any] = {name: getattr(theirs, name) for name in names}
    return replace(replace(ours, **taken), moderators=moderators)


def _flat(value: object) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, item in plain(value).items():
        if isinstance(item, dict):
            prefix = {"moderators": "moderator", "components": "sd"}.get(name, name)
            flat |= {f"{prefix} {key}": inner for key, inner in item.items()}
        elif item is not None:
            flat[name] = item
    return flat


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"{len(value):,} values" if len(value) > 5 else f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        "none" if value is None else f"{value:.12g}" if isinstance(value, float) else f"'{value}'"
    )


def differences(old: object, new: object) -> str:
    """Between two versions of an estimate, an effect or a prediction: `se 14 → 12; ...`."""
    before, after = _flat(old), _flat(new)
    return "; ".join(
        f"{name} {_shown(before.get(name))} → {_shown(after.get(name))}"
        for name in before | after
        if before.get(name) != after.get(name)
    )
