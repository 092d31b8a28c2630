"""Preregistration: the commands `freeze`, `verify` and `diff`."""

import datetime
import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Unpack

from evisynth.api.borrowing import find_lender
from evisynth.api.chain import ChainOptions, run_chain
from evisynth.api.options import DEFAULT_SEED, ReadingOptions, SourceOptions, check_names, given
from evisynth.api.pooling import Pooled, pool
from evisynth.api.sources import Source
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection, Estimate
from evisynth.core.files import write_file
from evisynth.core.plain import plain
from evisynth.core.selection import find_name
from evisynth.core.version import VERSION
from evisynth.render.prior_code import code_languages
from evisynth.results import prose
from evisynth.results.chain import Chain
from evisynth.results.freezing import Change, Diffed, Difference, Frozen, Verified
from evisynth.store.frozen import Contents, intact_contents, read_frozen

TOLERANCE = 1e-6
_NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")  # generated code holds ten digits
# These say where data come from or where work is done, so they never enter or leave a file.
_LOCAL = {*ReadingOptions.__optional_keys__, "db", "scale", "jobs", "scheduler"}
_UNREPEATABLE = {
    "family": "a sampler's draws cannot be repeated exactly",
    "sd_from": "it rests on another file; give the SDs with --sd",
}


def freeze(
    source: Source, *, output: str | Path, overwrite: bool = False, **options: Unpack[ChainOptions]
) -> Frozen:
    """Write the evidence, options, results, prior and sample-size justification to one JSON file.

    An existing file is replaced only with `overwrite`. The other arguments are those of `plan`
    and `prior`.
    """
    check_names(options, ChainOptions)
    path, asked = Path(output), given(**options)
    if path.exists() and not overwrite:
        raise EvisynthError(f"'{path}' exists. Choose another --output, or add --overwrite.")
    if asked.get("family") == "normal":
        del asked["family"]
    for name in asked.keys() & _UNREPEATABLE.keys():
        raise EvisynthError(f"--{name.replace('_', '-')} cannot be frozen: {_UNREPEATABLE[name]}.")
    if not all(isinstance(asked.get(name, ""), str | float | int) for name in ("effect", "null")):
        raise EvisynthError('To be frozen, give --effect as a number or as "normal(mean, sd)".')
    first = pool(source, options)
    if lender := find_lender(asked, first):
        del asked["like"]
    kept = plain({name: value for name, value in asked.items() if name not in _LOCAL})
    seed = kept.pop("seed", DEFAULT_SEED)
    # Computed from the stored form of the options, exactly as `verify` will compute it.
    pooled, chain = _recompute(first.collection, kept, seed, lender)
    contents = Contents(
        version=VERSION,
        frozen_on=datetime.date.today().isoformat(),
        seed=seed,
        options=kept,
        lender=plain(lender),
        **plain(first.collection),
        **_outputs(pooled, chain),
    )
    content = contents.to_bytes()
    write_file(path, content, [source])
    notes = (
        *first.notes,
        *(chain.plan.notes if chain.plan else [str(chain.why_no_plan)]),
        *chain.prior.notes,
    )
    return Frozen(
        path=str(path),
        sha256=hashlib.sha256(content).hexdigest(),
        justification=contents.justification,
        results=chain,
        notes=tuple(dict.fromkeys(notes)),
    )


def verify(file: str | Path) -> Verified:
    """Recompute a frozen analysis from its file alone. The result's `ok` is the answer."""
    path = Path(file)
    contents, altered = read_frozen(path)
    notes = []
    try:
        outputs = _outputs(*_as_frozen(contents, contents.collection()))
    except (ValueError, TypeError, AttributeError, LookupError) as failure:  # of mangled options
        cause = f" These parts were altered: {one_of(altered)}." if altered else ""
        raise EvisynthError(f"'{path}' cannot be recomputed: {failure}{cause}") from None
    if contents.version != VERSION:
        notes.append(
            f"Frozen with evisynth {contents.version} and recomputed with {VERSION}, so only "
            "numbers and verdicts were compared, not wording."
        )
    pairs = [
        pair for name in outputs for pair in _leaves(name, getattr(contents, name), outputs[name])
    ]
    if contents.version != VERSION:
        pairs = [p for p in pairs if not isinstance(p.frozen, str) or p.where.endswith(".verdict")]
    pairs += [
        Difference(f"results.{name}", None, "present")
        for name in outputs["results"]
        if name not in contents.results
    ]
    differences = tuple(pair for pair in pairs if not _agree(pair.frozen, pair.recomputed))
    return Verified(
        ok=not altered and not differences,
        sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
        frozen_on=contents.frozen_on,
        compared=len(pairs),
        altered=tuple(altered),
        differences=differences,
        notes=tuple(notes),
    )


def diff(
    file: str | Path, source: Source | None = None, **options: Unpack[SourceOptions]
) -> Diffed:
    """What has changed since a frozen analysis, and what that does to its results.

    `source` is today's evidence; by default, the stored effect of the frozen name.
    """
    check_names(options, SourceOptions)
    if "where" in options:
        raise EvisynthError("`diff` uses the frozen analysis's own --where. Leave it out.")
    contents = intact_contents(Path(file))
    checked = verify(file)
    then = contents.collection()
    today: Any = {**options, **given(where=contents.options.get("where"))}
    loaded = pool(then.effect.name if source is None else source, today | {"independent": True})
    now = loaded.collection
    if now.effect.scale != then.effect.scale:
        raise EvisynthError(
            f"The frozen analysis is in {then.effect.scale} and today's evidence in "
            f"{now.effect.scale}. For a table, name its unit with --scale."
        )
    before, after = (_as_frozen(contents, c)[1] for c in (then, now))
    notes = [*loaded.source_notes]
    if not checked.ok:
        notes.append("The frozen results were not reproduced (see `verify`); these are recomputed.")
    changes = [*_estimate_changes(then.estimates, now.estimates), *_other_changes(then, now)]
    return Diffed(
        frozen_on=contents.frozen_on,
        changes=tuple(changes),
        frozen=before,
        today=after,
        notes=tuple(notes),
    )


def _as_frozen(contents: Contents, collection: Collection) -> tuple[Pooled, Chain]:
    return _recompute(collection, contents.options, contents.seed, contents.lender_collection())


def _recompute(
    collection: Collection, options: dict[str, Any], seed: int, lender: Collection | None
) -> tuple[Pooled, Chain]:
    allowed = ChainOptions.__optional_keys__ - _LOCAL - _UNREPEATABLE.keys()
    if foreign := options.keys() - allowed:
        raise EvisynthError(f"A frozen analysis cannot have the option {one_of(sorted(foreign))}.")
    if "like" in options:  # a study of its own, so that no store is opened
        find_name(options["like"], (row.study for row in collection.estimates), "--like", "study")
    whole: Any = options | given(seed=seed, like=lender)
    pooled = pool(collection, whole)
    return pooled, run_chain(pooled, whole)


def _outputs(pooled: Pooled, chain: Chain) -> dict[str, Any]:
    results = {name: plain(getattr(chain, name)) for name in ("meta", "rope", "plan", "prior")}
    for result in filter(None, results.values()):
        del result["provenance"]  # the file as a whole is that
    prior = chain.prior
    return {
        "results": results,
        "justification": chain.plan.justification if chain.plan else chain.answers()["Sample size"],
        "methods": "\n\n".join(prose.methods(chain, pooled.model.rho)),
        "prior_code": {name: prior.code(name) for name in code_languages(prior.coefficient)},
    }


def _leaves(where: str, frozen: Any, recomputed: Any) -> Iterator[Difference]:
    """Every frozen value beside its recomputed one. Keys that are new are passed over."""
    if isinstance(frozen, dict) and isinstance(recomputed, dict):
        for key, value in frozen.items():
            yield from _leaves(f"{where}.{key}", value, recomputed.get(key))
    elif isinstance(frozen, list) and isinstance(recomputed, list):
        if not where.endswith((".notes", ".origin")):
            yield Difference(f"{where}.length", len(frozen), len(recomputed))
        for n, pair in enumerate(zip(frozen, recomputed, strict=False)):
            yield from _leaves(f"{where}[{n}]", *pair)
    else:
        yield Difference(where, frozen, recomputed)


def _agree(frozen: Any, recomputed: Any) -> bool:
    if isinstance(frozen, int | float) and isinstance(recomputed, float):
        return math.isclose(frozen, recomputed, rel_tol=TOLERANCE, abs_tol=1e-12)
    if isinstance(frozen, str) and isinstance(recomputed, str):
        return _NUMBER.sub("", frozen) == _NUMBER.sub("", recomputed) and all(
            _agree(float(one), float(other))
            for one, other in zip(
                _NUMBER.findall(frozen), _NUMBER.findall(recomputed), strict=False
            )
        )
    return bool(frozen == recomputed)


def _estimate_changes(then: Sequence[Estimate], now: Sequence[Estimate]) -> Iterator[Change]:
    """Rows pair up by label; among rows with one label, unchanged ones pair first."""
    groups: dict[str, tuple[list[Estimate], list[Estimate]]] = {}
    for side, rows in enumerate((then, now)):
        for row in rows:
            groups.setdefault(row.study, ([], []))[side].append(row)
    for label, (old, new) in groups.items():
        for row in list(old):
            if row in new:
                old.remove(row)
                new.remove(row)
        for before, after in zip(old, new, strict=False):
            kind = "changed"
            if (before.excluded is None) != (after.excluded is None):
                kind = "included again" if after.excluded is None else "excluded"
            yield Change(label, kind, _changed_fields(before, after))
        yield from (Change(label, "removed", _values(row)) for row in old[len(new) :])
        yield from (Change(label, "added", _values(row)) for row in new[len(old) :])


def _other_changes(then: Collection, now: Collection) -> Iterator[Change]:
    if then.effect != now.effect:
        yield Change("(the effect)", "changed", _changed_fields(then.effect, now.effect))
    old, new = ({p.model: p for p in collection.predictions} for collection in (then, now))
    for model in old | new:
        if model not in old or model not in new:
            yield Change(f"(prediction {model})", "added" if model in new else "removed", "")
        elif old[model] != new[model]:
            yield Change(
                f"(prediction {model})", "changed", _changed_fields(old[model], new[model])
            )


def _values(row: Estimate) -> str:
    return f"{row.estimate:.4g} (SE {row.se:.4g})"


def _changed_fields(before: Any, after: Any) -> str:
    def shown(name: str) -> str:
        values = (getattr(before, name), getattr(after, name))
        if all(value is None or isinstance(value, str | float | int) for value in values):
            old, new = (
                f"{v:.6g}" if isinstance(v, float) else "none" if v is None else v for v in values
            )
            return f"{name} {old} → {new}"
        return name

    names = (field.name for field in fields(before))
    return "; ".join(shown(name) for name in names if getattr(before, name) != getattr(after, name))
