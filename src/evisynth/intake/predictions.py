"""Checked effects and predictions, and a model's samples from a file."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Effect, Prediction
from evisynth.core.scale import Scale, check_unit, convert, scale_name
from evisynth.intake.cells import name_key
from evisynth.intake.column import Column
from evisynth.intake.entry import named
from evisynth.intake.fields import looks_like_number, number_value, text_value
from evisynth.intake.ratios import USUAL_RATIO
from evisynth.intake.tables import ROW_NAMES, Table

MIN_SAMPLES = 20
SAMPLE_NAMES = ("samples", "sample", "effect", "effect_ms", "prediction", "predicted", "value")


def _required(name: str, value: object) -> str:
    if (text := named(name, text_value, value)) is None:
        raise EvisynthError(f"{name}: missing. Give one.")
    return text


def checked_effect(
    name: object, scale: object, contrast: object = None, question: object = None
) -> Effect:
    return Effect(
        _required("The effect's name", name),
        scale_name(_required("scale", scale)),
        named("contrast", text_value, contrast),
        named("question", text_value, question),
    )


def _numbers(name: str, values: Any) -> tuple[float, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise EvisynthError(f"{name}: give a list of numbers.")
    return tuple(named(name, number_value, "estimate", value) for value in values)


def checked_prediction(
    scale: str,
    model: object = None,
    unit: object = None,
    range: Any = None,
    samples: Any = (),
    tuned_on: Any = (),
    citation: object = None,
) -> Prediction:
    """Without a range, the central 95% of the samples is the range."""
    own_unit = scale_name(_required("unit", scale if unit is None else unit))
    named("unit", check_unit, own_unit, scale)
    draws = _numbers("samples", samples)
    if range is None and len(draws) < MIN_SAMPLES:
        raise EvisynthError(
            f"samples: {len(draws)} are too few for a 95% range. "
            f"Give at least {MIN_SAMPLES}, or give the range."
        )
    ends = _numbers("range", np.quantile(draws, (0.025, 0.975)) if range is None else range)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise EvisynthError(
            f"range: {', '.join(f'{end:g}' for end in ends)} is no range. "
            "Give a lower end and then a higher one."
        )
    for end in (*ends, min(draws, default=ends[0]), max(draws, default=ends[0])):
        named("range", convert, end, own_unit, scale, 1.0)
    if unit is None:
        refuse_other_unit(ends[0], ends[1], scale, Scale.of(scale).smallest)
    labels = tuned_on if isinstance(tuned_on, list | tuple | set) else [tuned_on]
    return Prediction(
        _required("model", model),
        own_unit,
        ends[0],
        ends[1],
        draws,
        tuple(dict.fromkeys(_required("tuned_on", label) for label in labels)),
        named("citation", text_value, citation),
    )


def refuse_other_unit(lower: float, upper: float, scale: str, smallest: float = 0) -> None:
    """For a range that was given with no unit, and looks as if it were not on the scale."""
    known, size = Scale.of(scale), max(abs(lower), abs(upper))
    natural = known.natural
    is_ratio = known.is_ratio and (0 < lower <= 1 <= upper or lower >= USUAL_RATIO)
    is_share = not known.has_null and 0 < lower < upper < 1
    if is_ratio or is_share or not smallest <= size <= known.largest:
        like = (natural.lead.removesuffix(" of") or natural.unit) if natural else "another unit"
        seems = "may be" if is_ratio and not lower <= 1 <= upper else "looks like"
        other = f"`--unit {natural.unit.split()[-1]}`" if natural else "its unit as --unit"
        raise EvisynthError(
            f"The range {lower:g} to {upper:g} {seems} {like}, but the effect is in {scale}.",
            f"Add {other}, or `--unit {scale}` if that is meant.",
        )


def samples_in(table: Table, choices: Mapping[str, str]) -> tuple[list[float], str]:
    """A model's samples, and a note on where they were. A lone column needs no header."""
    if choices.keys() - {"samples"}:
        raise EvisynthError("--column: a file of samples has one field. Write samples=HEADER.")
    found = [header for header in table.columns if header != ROW_NAMES]
    if "samples" in choices:
        found = [table.find(choices["samples"])]
    elif len(found) > 1:
        keys = set(map(name_key, SAMPLE_NAMES[2:]))
        found = [header for header in found if name_key(header) in keys]
    if len(found) != 1:
        raise EvisynthError(
            f"{table.name} has the columns {one_of(table.columns)}.",
            "Name the one with the samples: --column samples=HEADER.",
        )
    header = found[0]
    note = f"Samples read from the column '{header}'."
    texts = table.columns[header].texts
    if header == "0" and not table.is_frame and not choices and len(table.columns) == 1:
        if all(text.lstrip("-−").isdigit() for text in texts):
            raise EvisynthError(
                f"{table.name} starts with 0, which may be a sample, or the header that pandas "
                "writes. Put a line such as `effect` above the samples, in place of any header."
            )
        # Among fractions, pandas writes a sample of zero as 0.0.
    elif (
        not table.is_frame and len(table.columns) == 1 and not choices and looks_like_number(header)
    ):
        cells, lines = [header, *table.columns[header]], [table.lines[0] - 1, *table.lines]
        table = replace(table, columns={header: Column.of(cells)}, lines=lines)
        note = "Samples read from a file with no header."
    values = table.numbers(header)
    if (missing := np.flatnonzero(np.isnan(values))).size:
        raise EvisynthError(
            f"{table.name}, {table.place(int(missing[0]))}: a sample is missing. Remove such rows."
        )
    return values.tolist(), note
