"""`--like EFFECT`: planning with the variance components of another effect."""

import statistics
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evisynth.api.pooling import Pooled
from evisynth.api.sources import store_path
from evisynth.core.components import SD_NAMES
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Collection, Estimate
from evisynth.core.scale import LOG_MS, MS
from evisynth.core.selection import folded, same_value
from evisynth.intake.collection_text import bundled_collections
from evisynth.render.numbers import number
from evisynth.store.reading import exists, reading


def find_lender(options: Mapping[str, Any], pooled: Pooled | None) -> Collection | None:
    """The effect that --like names, stored or else bundled. The source's own studies come first."""
    like = options.get("like")
    if like is None or isinstance(like, Collection):
        return like
    if pooled and any(same_value(row.study, like) for row in pooled.collection.estimates):
        return None
    path = store_path(options.get("db") or (pooled.options.get("db") if pooled else None))
    if exists(path):
        with reading(path) as store:
            if store.find(like):
                return store.collection(like)
    return bundled_collections().get(folded(like))


def lent_studies(lender: Collection, scale: str | None) -> tuple[list[Estimate], str]:
    """Its studies with variance components, on `scale`, and words on where they came from."""
    name, own = lender.effect.name, lender.effect.scale
    rows = [row for row in lender.included if row.components]
    if not rows:
        raise EvisynthError(f"--like {name}: it has no variance components. Give them with --sd.")
    if scale in (None, own):
        return rows, f" of {name}"
    baselines = [row.baseline for row in rows if row.baseline]
    if {scale, own} != {MS, LOG_MS} or not baselines:
        raise EvisynthError(
            f"--like {name}: its SDs are in {own}, and cannot be converted to {scale}. Name the "
            "source's unit with --scale, or give the SDs with --sd."
        )
    baseline = statistics.geometric_mean(baselines)
    factor = baseline if scale == MS else 1 / baseline  # the slope of ms against log-ms
    converted = [
        replace(
            row,
            estimate=row.estimate * factor,
            se=row.se * factor,
            components=replace(sd, **{key: getattr(sd, key) * factor for key in SD_NAMES}),
        )
        for row in rows
        if (sd := row.components)
    ]
    return converted, f" of {name}, converted from {own} at {number(baseline)} ms"
