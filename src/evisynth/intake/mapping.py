"""Which column of a table holds which field."""

import re
from collections.abc import Iterable, Mapping, Set

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.scale import SCALES, Scale, scale_behind
from evisynth.intake import ambiguities, fields
from evisynth.intake.cells import NOT_SIGNIFICANT, holds_intervals, is_unreported, name_key
from evisynth.intake.headers import (
    BY_ARM,
    LAST_RESORT,
    NAMES,
    OF_ESTIMATE,
    PREFIXES,
    WITHOUT_ESTIMATES,
    header_key,
    is_export,
    names_beside,
)
from evisynth.intake.reading import Reading
from evisynth.intake.table_units import unit_in
from evisynth.intake.tables import ROW_NAMES, Table

_SOURCES = {"estimate", "mean1", "median1", "difference", "events1", "events", "o_minus_e", "r"}
# Fields that mean something only beside one of these. Alone, the column is a moderator.
_BESIDE = {
    "level": {"ci_lower"},
    "tails": {"p"},
    "df_effect": {"f", "f1"},
    "mean1": {"mean2"},
    "mean2": {"mean1"},
    "sd1": {"sd2"},
    "sd2": {"sd1"},
    "time1": {"events1"},
    "time2": {"events2"},
    **{
        name + group: {f"median{group}"}
        for name in ("q25_", "q75_", "min", "max")
        for group in "12"
    },
    **{f"iqr{group}": {f"median{group}"} for group in "12"},
    "n2": {"n1"},
    "f1": {"f2"},
    "f2": {"f1"},
    "ci_lower": {"ci_upper"},
    "ci_upper": {"ci_lower"},
    "nonevents1": {"events1"},
    "nonevents2": {"events1"},
}
_PLACE_IN_A_PAPER = re.compile(r"(?i)\d|\b(tab|fig|text|abstract|suppl|appendix|result|page)")
_METALAB_PAIRS = {"dcalc": "dvarcalc", "gcalc": "gvarcalc"}


class NoEstimatesError(EvisynthError):
    """Nothing in the table gives an estimate or an SE."""


def match_columns(reading: Reading) -> dict[str, str]:
    """{field: header}. The choices come first; one with an empty header switches its field off."""
    table, chosen, scale = reading.table, dict(reading.choices), reading.scale
    mapping = {field: header for field, header in chosen.items() if header}
    if mapping.keys() & {"se", "variance", "se_log", "ci", "ci_lower"}:  # nothing may outrank it
        chosen = {"se": "", "variance": ""} | chosen
    if _is_chosen_whole(mapping):
        chosen = {"estimate": "", "se": "", "variance": ""} | chosen
    by_key: dict[str, list[str]] = {}
    for header in table.columns:
        if not header.startswith(PREFIXES):
            by_key.setdefault(header_key(header), []).append(header)

    def match(field: str, names: Iterable[str]) -> None:
        taken = set(mapping.values())
        if field in ("paper", "citation"):
            taken.discard(mapping.get("study", ""))
        elif field in ("estimate", "mean1", "mean2", "median1", "median2"):  # as in `23 (4.5)`
            taken = {h for h in taken if not re.search(r"\d\W*[(\[±]", table.columns[h][0])}
        for key in () if field in chosen or field in mapping else map(name_key, names):
            headers = [h for h in by_key.get(key, ()) if h not in taken and _fits(table, field, h)]
            if len(headers) > 1 and reading.needs_estimates:
                raise EvisynthError(
                    f"{table.name}: each of {one_of(headers)} could be the {field}.",
                    f"Choose with --column {field}=HEADER.",
                )
            if len(headers) == 1:
                mapping[field] = headers[0]
                return

    usual = _names_for(by_key, mapping)
    if Scale.of(scale).standardised_by:  # a slope is no standardised difference
        usual["estimate"] = [name for name in usual["estimate"] if name != "beta"]
    for field in ("study", "estimate"):
        match(field, usual[field])
    if "estimate" not in mapping:
        usual |= _names_by_arm(usual, by_key)
        for field in ("events1", "events2"):
            match(field, usual[field])
        for field, names in WITHOUT_ESTIMATES.items():
            if _applies(field, mapping, by_key, scale):
                match(field, names.split())
        if "events" in mapping:
            match("n", ["n", "ni", "total", "sample_size"])
        if "events1" in mapping:
            match("n1", usual["n1"])
    for field, listed in usual.items():
        match(field, listed)
    sources = _SOURCES - (set() if scale is None or Scale.of(scale).is_correlation else {"r"})
    if not mapping.keys() & sources:
        match("estimate", [n for n in LAST_RESORT.split() if _has_numbers(table, by_key, n)])
    if not mapping.keys() & sources and "estimate" not in chosen:
        named = [h for h in table.columns if h not in mapping.values() and _is_measure(table, h)]
        if len(named) == 1:
            mapping["estimate"] = named[0]
    if "estimate" in mapping and not mapping.keys() & {"se", "variance", "ci_lower", "ci"}:
        for field in OF_ESTIMATE:
            match(field, names_beside(mapping["estimate"], field))
    if not mapping.keys() & {"se", "variance", "ci_lower", "ci"} and "ci" not in chosen:
        for header in by_key.get("ci", ()):
            if header not in mapping.values() and holds_intervals(table.columns[header].texts):
                mapping["ci"] = header
    if "study" not in mapping and "paper" in mapping and not reading.needs_estimates:
        mapping["study"] = mapping["paper"]
    if "study" not in mapping and ROW_NAMES in table.columns:
        mapping["study"] = ROW_NAMES
    return mapping


def _names_by_arm(
    usual: Mapping[str, list[str]], by_key: Mapping[str, object]
) -> dict[str, list[str]]:
    names = {field: [*usual[field], *more] for field, more in BY_ARM.items()}
    # Beside the control's events, those that name no arm are the treated group's.
    if by_key.keys() & BY_ARM["events2"]:
        names["events1"] += ["events", "event", "cases"]
        names["n1"] += ["total", "n"]
    return names


def _is_measure(table: Table, header: str) -> bool:
    """Whether it is a column of numbers under a ratio's name, as `adj. HR` is."""
    unit = unit_in(header) or ""
    return Scale.of(scale_behind(unit) or unit).is_ratio and _fits(table, "mean1", header)


def _is_chosen_whole(mapping: Mapping[str, str]) -> bool:
    """Whether the user has named all that an effect size is computed from."""
    ways = ("events1 events2", "mean1 mean2 sd1 sd2", "events n", "events time", "o_minus_e v")
    return "estimate" not in mapping and any({*way.split()} <= mapping.keys() for way in ways)


def _applies(
    field: str, mapping: Mapping[str, str], by_key: Mapping[str, object], scale: str | None
) -> bool:
    known = Scale.of(scale)
    if field in ("events", "nonevents"):
        two_groups = "events1" in mapping or by_key.keys() & {"events1", "ai", "mean1", "r", "ri"}
        return known.counts in ("proportion", "rate") or (not known.is_known and not two_groups)
    if field == "time":
        return "events" in mapping and (known.counts == "rate" or not known.is_known)
    if field in ("time1", "time2"):
        has_sizes = "n1" in mapping or by_key.keys() & {"n1", "n1i", "ne"}
        return known.counts == "rate-ratio" or not has_sizes or not known.is_known
    if field == "o_minus_e":
        return not known.is_known or (known.is_ratio and not (known.counts and "events1" in by_key))
    return {"v": "o_minus_e" in mapping, "predictors": known.is_correlation}.get(field, True)


def _has_numbers(table: Table, by_key: Mapping[str, list[str]], name: str) -> bool:
    return any(_fits(table, "mean1", header) for header in by_key.get(name_key(name), ()))


def _names_for(by_key: Mapping[str, object], mapping: Mapping[str, str]) -> dict[str, list[str]]:
    """Adds the names whose meaning depends on the other columns."""
    names = dict(NAMES)
    if "ai" in by_key:
        names["events2"] = ["ci", *names["events2"]]
    first, second = ("f1_df", "f2_df") if "f1" in by_key else ("df_effect", "df")
    if by_key.keys() & {"f", "f1"}:
        names[first], names[second] = [*names[first], "df1"], [*names[second], "df2"]
    if "estimate" in mapping:  # the variance of d does not go with g
        own = _METALAB_PAIRS.get(name_key(mapping["estimate"]))
        others = set(_METALAB_PAIRS.values()) - {own}
        names["variance"] = [name for name in names["variance"] if name_key(name) not in others]
    if "sameinfant" in by_key:
        names["paper"] = [*names["paper"], "study_id", "short_cite"]
    return names


def _fits(table: Table, field: str, header: str) -> bool:
    """A column of words is a moderator, even if it is called `coding`, `level` or `items`."""
    cells = {cell for cell in set(table.columns[header][:1000]) if not is_unreported(cell)}
    if field in ("variance", "sd1", "sd2", "n1", "n2") and cells == {"0"}:
        return False  # RevMan fills the columns that it does not use with zeros
    if field == "location" and not is_export(table):  # or else the place of the study
        return 2 * sum(map(bool, map(_PLACE_IN_A_PAPER.search, cells))) >= len(cells)
    if field in ("estimate", "se", "variance", "reversed", *fields.TEXTS):
        return True
    if field in ("t", "z", "f", "f1", "f2"):
        cells = {cell for cell in cells if not NOT_SIGNIFICANT.fullmatch(cell)}
    if field == "design":
        return any(_is_value(field, cell) for cell in cells)
    if field in ("coding", "prior", "p", *fields.FLAGS):
        fitting = sum(_is_value(field, cell) for cell in cells)
    else:
        fitting = sum(fields.looks_like_number(cell.lstrip("0–") or "0") for cell in cells)
    return 2 * fitting >= len(cells)


def _is_value(field: str, cell: str) -> bool:
    try:
        fields.field_value(field, cell)
    except EvisynthError:
        return False
    return True


def settled(reading: Reading) -> dict[str, str]:
    """The mapping without the columns that mean nothing here. It must give an estimate and SE."""
    table, mapping, chosen = reading.table, reading.mapping, reading.choices
    scale = Scale.of(reading.scale)
    beside = _BESIDE | ({} if scale.is_correlation else {"r": {"sd1", "se1", "t", "n"}})
    if mapping.keys() & {"median1", "se1"}:  # each group may be described in its own way
        beside = {
            field: beside[field] for field in beside.keys() - {"mean1", "mean2", "sd1", "sd2"}
        }
    unused = {field for field, needed in beside.items() if not needed & mapping.keys()}
    # RevMan's own results are ratios, whereas its GIV columns and SEs are of their logs.
    estimate = name_key(mapping.get("estimate", ""))
    if estimate == "givmean":
        unused |= {"ci_lower", "ci_upper", "level"}
    elif scale.counts and "events1" in mapping and estimate in ("", "effectestimate"):
        unused |= {"estimate", "se", "variance", "ci_lower", "ci_upper", "level"}
    mapping = {f: header for f, header in mapping.items() if f in chosen or f not in unused}
    is_printed = reading.common.get("unit", scale.name) != scale.name and scale.is_ratio
    if is_printed and re.search("log|ln", mapping.get("se", ""), re.IGNORECASE):
        mapping["se_log"] = mapping.pop("se")
    if {"sample", "study"} <= mapping.keys() and "paper" not in {*mapping, *chosen}:
        if ambiguities.samples_count_within_labels(table, mapping):
            mapping["paper"] = mapping["study"]
        elif "sample" not in chosen and reading.needs_estimates:
            ambiguities.check_samples(table, mapping)
    if reading.needs_estimates:
        _check_enough(table, mapping.keys(), scale)
    return mapping


def _check_enough(table: Table, given: Set[str], scale: Scale) -> None:
    by_counts = given & {"events1", "events", "o_minus_e"}
    if by_counts and not (scale.counts or scale.is_ratio or given & {"estimate", "mean1"}):
        names = [s.name for s in SCALES.values() if s.counts and s.compares == ("events1" in given)]
        raise EvisynthError(
            f"{table.name} holds counts of events, which need a scale of their own.",
            f"Give --scale one of {', '.join(names)}.",
        )
    sized = scale.standardised_by or scale.is_correlation or scale.counts == "proportion"
    needs = {
        "estimate": (sized and given & {"t", "f"})
        or given & {"estimate", "mean1", "median1", "difference", "ci_lower"}
        or by_counts
        or (scale.is_correlation and "r" in given),
        "se": given & {"se", "se_log", "variance", "ci_lower", "t", "z", "f", "f1", "p"}
        or given & {"sd1", "se1", "median1", "sd_diff"}
        or by_counts
        or (sized and given & {"n", "n2", "subjects"}),
    }
    if not needs["estimate"] and "r" in map(name_key, table.columns) and "se" in given:
        raise EvisynthError(
            f"{table.name} has correlations and SEs, which may be those of r or of Fisher's z.",
            "Give each n in their place. If they are those of r, add `--column estimate=r`.",
        )
    if not needs["estimate"] and given & {"t", "f"} and given & {"n", "n2"}:
        raise EvisynthError(
            f"{table.name} has tests and sizes, but no column that is known to hold the estimate.",
            "For standardised effects, give `--scale smd` or `--scale smd-change`. Otherwise name "
            "the column with --column estimate=HEADER.",
        )
    if missing := [field for field, found in needs.items() if not found]:
        raise (NoEstimatesError if len(missing) > 1 else EvisynthError)(
            f"{table.name} has no column that is known to hold the {' or the '.join(missing)}. "
            f"Its columns are {one_of(table.columns, 30)}.",
            f"Name it with {' '.join(f'--column {field}=HEADER' for field in missing)}, or name "
            "what it comes from in the same way (variance, ci, t, f, p, mean1, sd1, events1 and "
            "so on).",
        )
