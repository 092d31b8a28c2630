"""The scale of a table and the unit of its estimates, as its headers and figures show them."""

import math
import re
import shlex
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Estimate
from evisynth.core.notes import Note
from evisynth.core.scale import LOG_MS, MS, SCALES, Scale, scale_behind, unit_name
from evisynth.intake.cells import name_key
from evisynth.intake.headers import is_export
from evisynth.intake.ratios import USUAL_RATIO, may_be_ratios, shape_of
from evisynth.intake.reading import Reading

_AROUND = re.compile(
    r"\d+(\.\d+)?\s*%|\b(ci|effect|estimate|size|pooled|adj(usted)?|crude)\b", re.I
)
_TIMES = {"msec": MS, "milliseconds": MS, "lnms": LOG_MS, "logrt": LOG_MS, "logmsec": LOG_MS}
_SECONDS = "seconds"
_OTHERS = dict.fromkeys(("s", "sec", _SECONDS), _SECONDS) | {
    "expb": "ratio",
    "expcoef": "ratio",
    "rd": "risk-difference",
}
_OTHER_BASE = re.compile(r"(?<![a-z])log[ _]?(10|2)(?!\d)", re.I)
_PERCENT = re.compile(r"(?<!\d)(?<!\d )%|percent", re.I)  # but not "95% CI"
_FAMILIES = {"md": "MD", "smd": "SMD", "rd": "RD", "cor": "r", "zcor": "r"}
_RATIOS = {"odds ratio", "risk ratio", "hazard ratio", "rate ratio"}
_LOGGED = ("yi", "te")  # metafor's and meta's, which are on the scale of the analysis
_COEFFICIENT = re.compile(r"(?i)(?<![a-z])(log|ln|b(eta)?\b|coef|giv)")  # a header that means logs
_HUGE = 20  # times a mild effect
_SAY_WHICH = "Say which with `--ratios yes` or `--ratios no`."


def unit_in(header: str) -> str | None:
    """The scale or natural unit that a header such as `Effect (OR)` or `lnHR` names."""
    words = _AROUND.sub(" ", re.sub(r"[_.](?!\d)", " ", header))
    for part in (words, *re.split(r"[()\[\],;]", words)):
        key = "".join(filter(str.isalnum, part.casefold()))
        logged = re.match("log|ln", key)
        name = key[logged.end() :] if logged else key
        name = unit_name(name.removeprefix("a") if name in ("aor", "ahr", "arr") else name or "?")
        if key in _OTHERS:
            return _OTHERS[key]
        if key in _TIMES or (key and unit_name(key) in SCALES):
            return _TIMES.get(key) or unit_name(key)
        if behind := scale_behind(name):
            return behind if logged and Scale.of(behind).is_ratio else None if logged else name
    return None


def settle_scale(reading: Reading, mapping: Mapping[str, str], ratios: bool | None) -> None:
    """From the names of the columns, before their cells are read."""
    asked, header = reading.scale, mapping.get("estimate", "")
    if "unit" in reading.common or "unit" in reading.choices:
        return
    shown = unit_in(header)
    if Scale.of(asked).is_log and (base := _OTHER_BASE.search(header)):
        raise EvisynthError(
            f"{reading.table.name}: the column '{header}' holds logs to base {base[1]}, and "
            f"{asked} is a natural log.",
            f"Multiply it and its SEs or limits by {math.log(int(base[1])):.6f}, and rename it.",
        )
    if shown == _SECONDS and not Scale.of(asked).is_time:
        shown = None
    # A natural unit that is given as the scale, such as OR, stands for the scale behind it.
    if asked and asked not in SCALES and (behind := scale_behind(asked)):
        if Scale.of(behind).is_ratio and ratios is not False:
            reading.scale, shown = behind, shown or (unit_name(asked) if header else None)
        elif not header:
            reading.scale = behind
    if shown:
        _follow_header(reading, header, shown, ratios)
    elif asked is None and not header:
        reading.scale = _scale_of_figures(mapping)
    if reading.scale != asked:
        reading.notes.append(f"The scale is {reading.scale}, as the columns show.")


def _follow_header(reading: Reading, header: str, shown: str, ratios: bool | None) -> None:
    implied = Scale.of(scale_behind(shown) or shown)
    is_printed = shown != implied.name and not (implied.is_ratio and ratios is False)
    scale = Scale.of(reading.scale or implied.name)
    if not scale.is_known:
        suits = not (is_printed and implied.is_ratio)
    elif scale.is_ratio and implied.is_ratio:  # log-ratio serves any ratio
        suits = scale == implied or scale.counts == "risk" or shown in ("ratio", "log-ratio")
    else:
        suits = scale == implied or bool(scale.standardised_by and implied.standardised_by)
    if not suits:
        raise EvisynthError(
            f"{reading.table.name}: the column '{header}' is in {shown}, and the scale is "
            f"{scale.name}.",
            f"Give `--scale {implied.name}`. If the header is wrong, add `--column unit=`.",
        )
    reading.scale = scale.name
    if is_printed and scale.is_known:
        reading.common["unit"] = shown
        reading.notes.append(f"'{header}' was converted from {shown} to {scale.name}.")
    elif ratios is None:
        reading.common["unit"] = scale.name  # so that no interval overrules the header


def _scale_of_figures(mapping: Mapping[str, str]) -> str | None:
    """Where the columns can give only one."""
    given = mapping.keys()
    if given & {"mean1", "median1", "difference", "ci_lower", "ci"}:
        return None
    if {"o_minus_e", "v"} <= given:
        return "log-hazard"
    if {"events1", "time1"} <= given:
        return "log-rate-ratio"
    if "events" in given and not given & {"events1", "events2", "n2"}:
        return "log-rate" if "time" in given and "n" not in given else "logit"
    is_effect = not given & {"se", "variance", "sd1", "sd_diff"}  # else r is between conditions
    return "fisher-z" if "r" in given and given & {"n", "subjects"} and is_effect else None


def check_unit_columns(reading: Reading) -> None:
    """Different scales never pool silently."""
    if "unit" in reading.choices:
        return
    table, wanted = reading.table, reading.wanted()
    for header, column in table.columns.items():
        key = name_key(header)
        if key not in ("unit", "units", "scale", "measure", "effectmeasure"):
            continue
        cells = {
            unit_name(cell) for cell, used in zip(column, wanted, strict=True) if cell and used
        }
        units = cells & {*SCALES} if "measure" not in key else set()
        scale = reading.common.get("unit", reading.scale)
        families = {"ratio" if "ratio" in c else _FAMILIES.get(c.casefold()) for c in cells}
        is_mixed = len(families - {None}) > 1 and (None not in families or key == "effectmeasure")
        own = Scale.of(reading.scale)
        if own.is_ratio and own.counts != "risk" and own.natural:  # log-ratio serves any ratio
            is_mixed |= bool(cells & _RATIOS - {own.natural.unit})
        if len(units | {scale} - {None}) > 1 or is_mixed:
            raise EvisynthError(
                f"{table.name}: the column '{header}' names {one_of(sorted(units or cells))}, and "
                f"the scale is {reading.scale or 'not given'}.",
                "Choose the rows of one scale with --where. Convert between ms and log-ms with "
                f"`--column unit={header}`, or ignore the column with `--column unit=`.",
            )


def settle_ratios(reading: Reading, rows: Sequence[Mapping[str, Any]], ratios: bool | None) -> None:
    """From the figures of the rows that are wanted, where no header has settled it."""
    scale, name = Scale.of(reading.scale), reading.table.name
    is_logged = name_key(reading.mapping.get("estimate", "")) in _LOGGED and not ratios
    if ratios is False or is_logged or "unit" in reading.common or "unit" in reading.mapping:
        return
    shapes = Counter(map(shape_of, rows))
    if scale.is_ratio and not ratios and shapes.keys() == {None}:
        if "se_log" not in reading.mapping:
            _check_logs(reading, rows)
            return
        ratios = True  # only a ratio's SE is called that of its log
    # A lone row in a table of differences may be skewed by chance.
    enough = shapes["ratio"] >= (1 if scale.is_ratio else max(2, len(rows) / 2))
    if not ratios and not (enough and shapes["ratio"] > 4 * shapes["plain"]):
        if scale.is_ratio and 4 * shapes["ratio"] > shapes["plain"] > 0:
            raise EvisynthError(
                f"{name}: {shapes['ratio']} of the intervals are those of ratios, and "
                f"{shapes['plain']} those of logs.",
                f"If all are alike: {_SAY_WHICH[:1].lower()}{_SAY_WHICH[1:]} If not, add a column "
                f"that says ratio or {scale.name} for each row, with `--column unit=HEADER`.",
            )
        if scale.is_ratio and shapes["either"] and not shapes["plain"]:
            raise EvisynthError(f"{name}: the estimates may be ratios, or their logs.", _SAY_WHICH)
        return
    if reading.scale is not None and not scale.is_ratio:
        why = "the estimates are ratios" if ratios else "the intervals are those of ratios"
        raise EvisynthError(
            f"{name}: {why}, and the scale is {scale.name}.",
            "Give `--scale log-ratio`, or add `--ratios no` to pool the values as they are.",
        )
    reading.scale, reading.common["unit"] = reading.scale or "log-ratio", "ratio"
    if not ratios:
        reading.notes.append(
            Note(
                "The estimates were read as ratios and their logs taken, since each lies midway "
                "between its limits on the log scale.",
                "To pool them as they are, add `--ratios no`.",
            )
        )


def _check_logs(reading: Reading, rows: Sequence[Mapping[str, Any]]) -> None:
    """Estimates without intervals may be ratios, unless the table says that they are logs."""
    table, mapping = reading.table, reading.mapping
    is_named = _COEFFICIENT.search(mapping.get("estimate", "")) or "unit" in reading.choices
    is_named = is_named or {*reading.texts("scale", "unit")} == {reading.scale}
    if is_named or is_export(table):
        return
    as_ratios = "`--ratios yes`"
    if header := mapping.get("se"):
        as_ratios = f"`--column {shlex.quote('se_log=' + header)}`, if the SEs are their logs'"
    if may_be_ratios(rows):
        raise EvisynthError(
            f"{table.name}: the estimates may be ratios, or their logs.",
            f"For logs, add `--ratios no`. For ratios, add {as_ratios}.",
        )
    estimates = [row["estimate"] for row in rows if "estimate" in row]
    if min(estimates, default=0) > 0 and statistics.median(estimates) >= USUAL_RATIO:
        text = f"The values of '{mapping['estimate']}' were taken as logs, and not as ratios."
        reading.notes.insert(0, Note(text, f"For ratios, add {as_ratios}.", kind="assumed"))


def settle_proportions(reading: Reading) -> None:
    """Percentages as proportions, and proportions as such under a header that names no unit."""
    table, mapping, scale = reading.table, reading.mapping, Scale.of(reading.scale)
    header = mapping.get("estimate")
    if header is None or scale.counts not in ("proportion", "difference"):
        return
    figures = [mapping[f] for f in ("estimate", "se", "ci_lower", "ci_upper") if f in mapping]
    marked = any(text.endswith("%") for text in table.columns[header].texts)
    if in_percent := marked or _PERCENT.search(header):
        _from_percentages(reading, figures)
    if scale.has_null or "unit" in {*reading.common, *reading.choices} or is_export(table):
        return
    values = np.array([reading.table.row_values(h) for h in figures if h != mapping.get("se")])
    values = values[np.isfinite(values)]
    are_shares = len(values) > 2 and 0 <= values.min() <= values.max() <= 1
    if in_percent or (are_shares and name_key(header) not in _LOGGED):
        if not in_percent and "ci_lower" not in mapping:
            raise EvisynthError(
                f"{table.name}: the values of '{header}' may be proportions, or their logits.",
                "For proportions, call the column `proportion`. For logits, add `--column unit=`.",
            )
        reading.common["unit"] = "proportion"
        reading.notes.append(f"'{header}' was converted from proportion to {scale.name}.")


def _from_percentages(reading: Reading, headers: Sequence[str]) -> None:
    bare = reading.table.with_columns(
        {h: [cell.removesuffix("%").strip() for cell in reading.table.columns[h]] for h in headers}
    )
    reading.table = bare.with_columns(
        {
            header: [
                float(f"{value / 100:.12g}") if math.isfinite(value) else cell
                for value, cell in zip(bare.row_values(header), bare.columns[header], strict=True)
            ]
            for header in headers
        }
    )
    reading.notes.append(f"The percentages in {one_of(headers)} were divided by 100.")


def check_sizes(reading: Reading, rows: Sequence[Estimate]) -> None:
    """A few huge values are slips for `check` to find. Where most are, the scale is wrong."""
    scale, table = Scale.of(reading.scale), reading.table
    is_said = "unit" in reading.choices or is_export(table)
    if "estimate" not in reading.mapping or is_said or not scale.mild_sd or scale.name == MS:
        return
    sizes = [abs(row.estimate) for row in rows if not row.is_incomplete]
    limit = min(scale.largest, _HUGE * scale.mild_sd)
    if len(sizes) > 1 and (typical := statistics.median_low(sizes)) > limit:
        raise EvisynthError(
            f"{table.name}: a typical estimate has the size {typical:.3g}, which is far too large "
            f"for {scale.name}.",
            "Name their own unit with --scale, such as ms. If they are on that scale after all, "
            "add `--column unit=`.",
        )
