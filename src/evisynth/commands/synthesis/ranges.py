"""The predicted range that an effect is held against."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisynth.commands.synthesis.options import PredictionOptions
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection, Estimate, Prediction
from evisynth.core.scale import convert, scale_name
from evisynth.core.text import find_name, folded, same_value
from evisynth.design.estimates import matching
from evisynth.design.where import where_text
from evisynth.evidence.hypotheses import Interval, Samples
from evisynth.intake.predictions import refuse_other_unit

GIVEN_RANGE = "given range"


@dataclass(frozen=True)
class PredictedRange:
    """A prediction with its limits on the effect's scale."""

    prediction: Prediction
    lower: float
    upper: float


def on_scale(prediction: Prediction, scale: str, baseline: float | None) -> PredictedRange:
    limits = (prediction.lower, prediction.upper)
    return PredictedRange(
        prediction, *(convert(x, prediction.unit, scale, baseline) for x in limits)
    )


def as_hypothesis(prediction: Prediction, scale: str, baseline: float | None) -> Interval | Samples:
    """A range is a uniform prior on the mean, and samples are used as they are."""
    if prediction.samples:
        values = [convert(x, prediction.unit, scale, baseline) for x in prediction.samples]
        return Samples(np.array(values))
    found = on_scale(prediction, scale, baseline)
    return Interval(found.lower, found.upper)


def subset_name(prediction: Prediction) -> str:
    return where_text(prediction.where) or "all"


def covered(prediction: Prediction, collection: Collection) -> list[Estimate]:
    """The included estimates that a prediction is about."""
    rows = matching(collection, prediction.where)
    return [row for row in rows if not prediction.by_study or row.study in prediction.by_study]


def is_partial(prediction: Prediction) -> bool:
    return bool(prediction.where or prediction.by_study)


def applied(collection: Collection, at: Mapping[str, str]) -> list[Prediction]:
    """Where one range of a model holds for all these estimates, that alone, without its subset.

    The estimates are taken to have the values of `at`, since the mean is for such studies.
    """
    if at and any(p.where for p in collection.predictions):
        rows = (replace(row, moderators={**row.moderators, **at}) for row in collection.estimates)
        collection = replace(collection, estimates=tuple(rows))
    by_model: dict[str, list[Prediction]] = {}
    for prediction in collection.predictions:
        by_model.setdefault(folded(prediction.model), []).append(prediction)
    found = []
    for own in by_model.values():
        partial = list(filter(is_partial, own))
        holding = [p for p in partial if covered(p, collection)] or [
            p for p in own if not is_partial(p)
        ]
        is_whole = all(
            not p.by_study
            and (not p.where or len(covered(p, collection)) == len(collection.included))
            for p in holding
        )
        if holding and is_whole:
            found.append(replace(max(holding, key=lambda p: len(p.where)), where=()))
        else:
            found += partial
    return found


def chosen_prediction(
    predictions: Sequence[Prediction], scale: str, options: PredictionOptions
) -> Prediction | None:
    """The one that --range or --model gives, else the first stored for all the estimates."""
    if options.range is not None:
        if options.model:
            raise EvisynthError("--model and --range both give a prediction.", "Use one of them.")
        return _given(options.range, options.unit, scale)
    if options.model:
        model = find_name(
            options.model, {p.model: p for p in predictions}, "--model", "stored prediction"
        )
        predictions = [p for p in predictions if same_value(p.model, model)]
        if all(map(is_partial, predictions)):
            raise no_single_range(predictions)
    return next((p for p in predictions if not is_partial(p)), None)


def no_single_range(predictions: Sequence[Prediction]) -> EvisynthError:
    subsets = dict.fromkeys("single studies" if p.by_study else subset_name(p) for p in predictions)
    return EvisynthError(
        f"No one range holds for all these estimates: the predictions are for {one_of(subsets)}.",
        "Choose a subset with {option} or --at, or test them all with `evisynth models`.",
        "where",
    )


def predicted_range(
    predictions: Sequence[Prediction],
    scale: str,
    baseline: float | None,
    options: PredictionOptions,
) -> PredictedRange | None:
    prediction = chosen_prediction(predictions, scale, options)
    return None if prediction is None else on_scale(prediction, scale, baseline)


def _given(limits: Sequence[float], unit: str | None, scale: str) -> Prediction:
    if len(limits) != 2 or not -math.inf < limits[0] < limits[1] < math.inf:
        raise EvisynthError("--range needs two different finite numbers, the lower one first.")
    if unit is None:
        refuse_other_unit(limits[0], limits[1], scale)
    return Prediction(GIVEN_RANGE, scale_name(unit or scale), float(limits[0]), float(limits[1]))
