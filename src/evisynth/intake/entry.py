"""Making a checked `Estimate` from what a user entered, and changing one."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evisynth.core import scale as scales
from evisynth.core.components import VarianceComponents, complete_components
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Estimate, Value
from evisynth.core.summary import Summary
from evisynth.intake import fields
from evisynth.intake.cells import MISSING_TEXT, is_unreported
from evisynth.intake.effect_sizes import MissingFiguresError
from evisynth.intake.fields import FAULTY, FIELDS, FIGURES, field_value
from evisynth.intake.implied import implied_details, two_means, with_group_size
from evisynth.intake.printed import Derived, derive

# `language=English`, a list of such pairs, or {"language": "English"}.
Moderators = str | Sequence[str] | Mapping[str, object]

# Fields that are derived together, and so change together.
DERIVED = ("estimate", "se", "reported", "coding", "reversed", "bound")
_DESCRIPTIVE = (
    *fields.TEXTS,
    "baseline",
    "subjects",
    "items",
    "imputed",
    "design",
    "conditions",
    "trials",
)
# Each group is one way to the SE.
_ROUTES = (
    *({name} for name in ("se", "variance", "t", "z", "f", "p")),
    {"ci_lower", "ci_upper"},
    {"f1", "f2"},
    {"sd1", "sd2", "sd_diff"},
    {"se1", "se2"},
    {"se_log"},
)
LACKING = "Figures missing: "  # begins the reason for which such a row is left out
_PLAIN = {"estimate", "se"}
_LARGEST_LOG = 20  # no mean in log-ms is larger


def named[T](name: str, convert: Callable[..., T], *values: Any) -> T:
    """Puts the field's name before a refusal."""
    try:
        return convert(*values)
    except EvisynthError as problem:
        raise EvisynthError(f"{name}: {problem.note}") from None


def typed_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments as checked fields, leaving out those with no value."""
    values = dict(values)
    if (ci := values.pop("ci", None)) is not None:
        if isinstance(ci, str) or not isinstance(ci, Iterable) or len(ends := list(ci)) != 2:
            raise EvisynthError("ci: give its two ends, like (5, 55).")
        values["ci_lower"], values["ci_upper"] = ends
    if unknown := values.keys() - FIELDS:
        raise EvisynthError(
            f"Unknown field {one_of(sorted(unknown))}. Give a moderator as moderator=, "
            f"or choose from {one_of(sorted(FIELDS | {'ci'}), 60)}."
        )
    typed = {name: named(name, field_value, name, value) for name, value in values.items()}
    return {name: value for name, value in typed.items() if value is not None}


def typed_moderators(moderators: Moderators | None) -> dict[str, Value | None]:
    """None stands for a moderator that was named with no value."""
    if isinstance(moderators, Mapping):
        pairs = list(moderators.items())
    else:
        pairs = []
        for text in [moderators] if isinstance(moderators, str) else moderators or ():
            name, equals, value = text.partition("=")
            if not equals or name in dict(pairs):
                raise EvisynthError(f"--moderator '{text}': give each once, like language=German.")
            pairs.append((name, value))
    return {
        fields.moderator_name(name): named(name, fields.moderator_value, value)
        for name, value in pairs
    }


def build_estimate(
    values: Mapping[str, Any],
    scale: str,
    moderators: Mapping[str, Value],
    components: VarianceComponents | None = None,
) -> Estimate:
    """`values` are typed fields as printed: coding, direction and unit are undone here."""
    if "study" not in values:
        raise EvisynthError("study: missing. Give each estimate a label.")
    details = dict(values)
    figures = {name: details.pop(name) for name in values if name in FIGURES}
    if figures.get("unit") == scale:
        del figures["unit"]
    if figures.keys() == _PLAIN:
        estimate, se = figures["estimate"], figures["se"]
    else:
        details = implied_details(figures, scale) | details
        derived = _on_scale(figures, details, scale)
        estimate, se = derived.estimate, derived.se
        details["bound"] = derived.bound or details.get("bound", False)
    factor = 2 * details.get("coding", 0.5)
    if abs(estimate) > 1 and scales.Scale.of(scale).counts == "difference":
        raise EvisynthError(f"estimate: risks cannot differ by {estimate:g}. Write 5% as 0.05.")
    unit = figures.get("unit", scale)
    estimate, se = estimate * factor * (-1 if details.get("reversed") else 1) + 0.0, se * factor
    if unit != scale and scales.Scale.of(scale).is_time:
        printed = Summary.around(estimate, se)
        converted = named("baseline", printed.converted, unit, scale, details.get("baseline"))
        estimate, se = converted.estimate, converted.sd
    if not (abs(estimate) <= fields.LARGEST and 1e-50 <= se <= fields.LARGEST):
        raise EvisynthError(
            f"estimate, se: the figures give {estimate:g} with SE {se:g}. Check them."
        )
    if figures.keys() == _PLAIN and factor == 1 and not details.get("reversed"):
        figures = {}  # they are the estimate and SE themselves
    if components is not None:
        components.check_on(scale)
        components = components.with_slopes_times(factor)
    return Estimate(
        estimate=estimate,
        se=se,
        moderators=moderators,
        components=components,
        reported=figures,
        **details,
    )


def incomplete_estimate(
    values: Mapping[str, Any],
    scale: str,
    moderators: Mapping[str, Value],
    components: VarianceComponents | None,
    lacking: str,
) -> Estimate:
    """A row that is kept with the figures that it has, and left out of analyses."""
    figures = {name: value for name, value in values.items() if name in FIGURES}
    details = {name: value for name, value in values.items() if name not in FIGURES}
    return Estimate(
        estimate=math.inf,
        se=math.inf,
        moderators=moderators,
        components=components and components.with_slopes_times(2 * details.get("coding", 0.5)),
        reported=figures,
        **{"excluded": LACKING + lacking, **implied_details(figures, scale), **details},
    )


def _on_scale(figures: Mapping[str, Any], details: Mapping[str, Any], scale: str) -> Derived:
    if means := two_means(figures):
        if details.get("coding") == 1:
            raise EvisynthError("coding: two means give the full difference. Leave coding out.")
        if figures.get("unit", scale) == scales.LOG_MS and max(means) > _LARGEST_LOG:
            raise EvisynthError(
                "mean1, mean2: they look like ms, not log-ms. Give ms as their unit."
            )
    return derivation(with_group_size(figures, details.get("subjects")), scale)


def derivation(figures: Mapping[str, Any], scale: str) -> Derived:
    """`derive`, in the unit that the figures were printed in."""
    unit = figures.get("unit", scale)
    named("unit", scales.check_unit, unit, scale)
    if unit == scale or scales.Scale.of(scale).is_time:
        return derive(_with_se_log(figures), unit)
    if not scales.Scale.of(scale).is_known:
        raise EvisynthError(f"unit: {unit} is not converted to {scale}. Use the scale {unit}.")
    ends = {
        name: named(name, scales.convert, figures[name], unit, scale, None)
        for name in ("estimate", "ci_lower", "ci_upper")
        if name in figures
    }
    rest = {name: value for name, value in figures.items() if name not in ("se", "variance")}
    if len(rest) < len(figures) and "estimate" in figures and "ci_lower" not in figures:
        if scales.Scale.of(scale).is_ratio:
            raise EvisynthError(
                "se: beside a ratio, it may be that of the ratio or of its log. "
                "Give the log's as se_log, or give an interval, z or p."
            )
        se = figures.get("se") or math.sqrt(figures["variance"])
        rest["se"] = scales.convert_sd(se, figures["estimate"], unit, scale, None)
    return derive(_with_se_log(rest | ends), scale)


def _with_se_log(figures: Mapping[str, Any]) -> Mapping[str, Any]:
    return {"se": figures["se_log"], **figures} if "se_log" in figures else figures


def printed_fields(row: Estimate, scale: str) -> dict[str, Any]:
    """The fields that `build_estimate` would make this estimate from."""
    values = {name: getattr(row, name) for name in (*_DESCRIPTIVE, "coding", "reversed")}
    figures = {name: value for name, value in row.reported.items() if name in FIGURES}
    if row.is_incomplete and str(row.excluded).startswith(LACKING):
        values["excluded"] = None
    try:
        if not row.is_incomplete:
            derivation(with_group_size(figures, row.subjects), scale)
    except EvisynthError:  # they were only kept beside the estimate and SE
        factor = 2 * row.coding
        figures |= {"estimate": row.estimate / factor * (-1 if row.reversed else 1)}
        figures |= {"se": row.se / factor}
    if row.bound and not isinstance(figures.get("p"), str):
        values["bound"] = True
    return {name: value for name, value in (values | figures).items() if value is not None}


def edited(
    row: Estimate, scale: str, changes: Mapping[str, Any], unset: Iterable[str] = ()
) -> Estimate:
    """With typed fields changed or unset. The estimate is derived again only if it has to be."""
    old, cleared = printed_fields(row, scale), set(unset)
    if any(route & changes.keys() and not route & old.keys() for route in _ROUTES):
        # A new way to the SE replaces the old ones.
        cleared |= {"bound"}.union(*(route for route in _ROUTES if not route & changes.keys()))
    # A detail that is what the figures imply follows them when they change.
    inferred = implied_details(old, scale)
    stale = cleared | {name for name, value in inferred.items() if old.get(name) == value}
    values = {name: value for name, value in old.items() if name not in stale} | dict(changes)
    touched = cleared | changes.keys()
    converted_anew = "baseline" in touched and "unit" in old
    resized = "subjects" in touched and with_group_size(old, 1) != with_group_size(old, None)
    if "study" in values and touched <= {*_DESCRIPTIVE} and not (converted_anew or resized):
        blank: dict[str, Any] = {n: False if n == "imputed" else inferred.get(n) for n in touched}
        return replace(row, **{**blank, **changes})
    try:
        new = build_estimate(values, scale, row.moderators)
    except MissingFiguresError as problem:
        if not row.is_incomplete:
            raise
        new = incomplete_estimate(values, scale, row.moderators, None, problem.lacking)
    components = row.components and row.components.with_slopes_times(new.coding / row.coding)
    others = {
        name: value
        for name, value in row.reported.items()
        if name not in FIGURES and name.removeprefix(FAULTY) not in touched
    }
    return replace(new, components=components, reported={**new.reported, **others})


def checked_estimate(values: Mapping[str, Any]) -> Estimate:
    """An estimate whose fields are already derived, as a shared collection holds them."""
    rest = dict(values)
    moderators, reported = rest.pop("moderators", {}), rest.pop("reported", {})
    components = rest.pop("components", None)
    if not isinstance(moderators, Mapping) or not isinstance(reported, Mapping):
        raise EvisynthError("moderators, reported: each is a table of names and values.")
    if unknown := rest.keys() - {*_DESCRIPTIVE, *DERIVED}:
        raise EvisynthError(f"{one_of(sorted(unknown))}: not a field of an estimate. Correct it.")
    typed = typed_fields(rest)
    # `NR` was a name like any other when older collections were written.
    names = {name: fields.text_value(rest.get(name)) for name in ("paper", "sample", "excluded")}
    typed |= {
        name: text
        for name, text in names.items()
        if is_unreported(text or "") and text not in (None, *MISSING_TEXT)
    }
    if missing := [name for name in ("study", "estimate", "se") if name not in typed]:
        raise EvisynthError(f"{', '.join(missing)}: missing. Add it.")
    return Estimate(
        moderators={k: v for k, v in typed_moderators(moderators).items() if v is not None},
        reported=typed_reported(reported),
        components=None if components is None else complete_components(components, None, "sd"),
        **typed,
    )


def typed_reported(reported: Mapping[str, Any]) -> dict[str, Value]:
    """Figures by their own rules; anything else that was kept with them as number or text."""
    typed = {
        name: named(name, field_value, name, value)
        if name in FIGURES
        else named(name, fields.moderator_value, value)
        for name, value in reported.items()
    }
    return {name: value for name, value in typed.items() if value is not None}
