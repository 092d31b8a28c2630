"""What release 0.1.0 took for granted, which its frozen files therefore do not record."""

from collections.abc import Iterator, Mapping
from typing import Any

from evisynth.commands.common.declaring import listed
from evisynth.commands.plan.released import format_1_options
from evisynth.commands.synthesis.pooled import Pooled
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.text import folded
from evisynth.design.estimates import EstimateColumns, selected
from evisynth.design.where import Where
from evisynth.store.frozen import Contents


def release_options(typed: Mapping[str, Any], contents: Contents) -> dict[str, Any]:
    """The typed options with its defaults, as the options that give them today."""
    defaults: dict[str, Any] = {"robust": 0.2, "cluster": "none", "bias": "none"}
    defaults |= {"likelihood": "normal", "shared_controls": "ignore", "cluster_df": "contain"}
    if typed.get("method", "bayes") == "bayes":
        defaults["tau_prior"] = "scaled"
    if typed.get("range"):  # it was on the scale, even where it could be ratios
        defaults["unit"] = contents.collection().effect.scale
    plan = contents.results.get("plan")
    options = defaults | (format_1_options(typed, plan) if plan else dict(typed))
    if "where" in options and not _keeps_every_row(options["where"], contents):
        del options["where"]  # it took `and` for part of a value; the file has the rows it chose
    if moderators := _with_categories_declared(options, contents):
        options["moderator"] = moderators
    return options


def _keeps_every_row(where: Where, contents: Contents) -> bool:
    try:
        return len(selected(contents.collection(), where)) == len(contents.estimates)
    except EvisynthError:
        return False


def _with_categories_declared(options: Mapping[str, Any], contents: Contents) -> list[str]:
    """It made categories of numbers that had an `18-25` among them. Empty if there are none."""
    meta = contents.results.get("meta") or {}
    columns = EstimateColumns(contents.collection().included, "--moderator")
    categories = {level["moderator"] for level in meta.get("levels", ())}
    factors = {folded(name): f"factor(`{name}`)" for name in categories if columns.is_numeric(name)}
    names = dict.fromkeys(map(folded, [*listed(options.get("moderator")), *meta.get("at", ())]))
    return [factors.get(name, name) for name in names] if factors else []


def corrections(pooled: Pooled) -> Iterator[str]:
    """The methods that were corrected outright, where this evidence meets them."""
    if empty := pooled.model.empty:
        yield (
            "trials with no events in either group carry no weight on a ratio "
            f"({one_of((row.study for row in empty), 5)})"
        )
