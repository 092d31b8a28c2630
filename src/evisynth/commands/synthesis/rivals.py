"""Rival models on one effect: which prediction holds for each estimate, and how it fares."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evisynth.commands.synthesis.models_result import NextStudy, StudyTest, Test
from evisynth.commands.synthesis.pooled import Pooled
from evisynth.commands.synthesis.ranges import (
    PredictedRange,
    as_hypothesis,
    covered,
    subset_name,
)
from evisynth.commands.synthesis.rope import judge, tuning_studies
from evisynth.core.arrays import Floats
from evisynth.core.distribution import Distribution
from evisynth.core.errors import one_of
from evisynth.core.estimate import Estimate, Prediction
from evisynth.core.notes import Note
from evisynth.core.scale import convert
from evisynth.core.summary import Summary
from evisynth.core.text import same_value
from evisynth.evidence.discrimination import discrimination
from evisynth.evidence.hypotheses import Interval
from evisynth.pooling.rivals import Claim, log_marginal
from evisynth.pooling.study_weights import study_weights
from evisynth.pooling.units import Unit, codes

_NOTHING_OPEN = Distribution.point(0.0).log_evidence
_QUANTILES = (np.arange(60) + 0.5) / 60


def _weights_in_mean(part: Pooled, rows: Sequence[Estimate]) -> list[float]:
    """A combined study's weight is shared among its estimates by their precision."""
    found: dict[int, float] = {}
    weights = study_weights(part.model.data, part.fit.typical_point())
    for unit, weight in zip(part.model.units, weights.tolist(), strict=True):
        total = sum(row.se**-2 for row in unit.members)
        found |= {id(row): weight * row.se**-2 / total for row in unit.members}
    return [found.get(id(row), 0.0) for row in rows]


class Rivals:
    """Where a model has several predictions for an estimate, the one for fewest studies holds."""

    def __init__(self, pooled: Pooled, models: Sequence[str]) -> None:
        self.pooled, self.models, self.name = pooled, models, pooled.collection.effect.name
        self._rows = rows = pooled.collection.included
        self._holding: dict[str, dict[int, Prediction]] = {model: {} for model in models}
        self._tuned: dict[str, set[tuple[str, ...]]] = {}
        for model, holding in self._holding.items():
            own = [p for p in pooled.collection.predictions if same_value(p.model, model)]
            reach = [(covered(p, pooled.collection), p) for p in own]
            for found, prediction in sorted(reach, key=lambda r: (bool(r[1].by_study), -len(r[0]))):
                holding |= dict.fromkeys(map(id, found), prediction)
            self._tuned[model] = {row.sample_key for row in tuning_studies(pooled, own)}
        self._predicted = [r for r in rows if all(id(r) in h for h in self._holding.values())]
        tuned = set().union(*self._tuned.values())
        self.common = [row for row in self._predicted if row.sample_key not in tuned]
        self._baselines: dict[int, float | None] = {}
        for model in models:
            for prediction, subset in self._subsets(model):
                self._baselines[id(prediction)] = (
                    pooled.restricted(subset).baseline or pooled.baseline
                )

    def notes(self) -> Iterator[Note]:
        if left := len(self._rows) - len(self._predicted):
            lacking = [m for m, holding in self._holding.items() if len(holding) < len(self._rows)]
            yield Note(
                f"{left:,} of the {len(self._rows):,} estimates of {self.name} have no prediction "
                f"from {one_of(lacking)}, and are left out of the joint Bayes factors.",
                "{option} chooses the models to compare.",
                option="model",
            )
        if any(self._differ(unit.members, self.models) for unit in self._units_among(self.common)):
            yield Note(
                f"Where one sample's estimates of {self.name} face different predictions, the "
                "Bayes factors keep them separate, with correlated errors."
            )
        if len(self.common) < len(self._predicted):
            kept = set(map(id, self.common))
            labels = one_of((row.study for row in self._predicted if id(row) not in kept), 5)
            yield Note(f"A model was tuned on {labels}, which the joint Bayes factors leave out.")

    def _units_among(self, rows: Sequence[Estimate]) -> list[Unit]:
        kept = set(map(id, rows))
        return [unit for unit in self.pooled.model.units if kept >= set(map(id, unit.members))]

    def _differ(self, rows: Sequence[Estimate], models: Sequence[str]) -> bool:
        """Whether some model's prediction is not the same for all these estimates."""
        claims = ([(self._holding[model][id(row)], row) for row in rows] for model in models)
        return any(len({(id(p), self._range(p, row)) for p, row in own}) > 1 for own in claims)

    def _subsets(self, model: str) -> Iterator[tuple[Prediction, list[Estimate]]]:
        holding = self._holding[model]
        for prediction in self.pooled.collection.predictions:
            if rows := [row for row in self._rows if holding.get(id(row)) is prediction]:
                yield prediction, rows

    def _range(self, prediction: Prediction, row: Estimate) -> tuple[float, float]:
        """On the effect's scale. A study's own prediction is converted at its own baseline."""
        scale, baseline = self.pooled.scale, self._baselines[id(prediction)]
        limits = prediction.lower, prediction.upper
        if prediction.by_study:
            limits, baseline = prediction.by_study[row.study], row.baseline or baseline
        lower, upper = (convert(x, prediction.unit, scale, baseline) for x in limits)
        return lower, upper

    def tests(self, ratio: float) -> Iterator[Test]:
        """Each prediction on the studies that its model was not tuned on, if there are any."""
        for model in self.models:
            for prediction, every in self._subsets(model):
                untuned = [row for row in every if row.sample_key not in self._tuned[model]]
                rows = untuned or every
                part = self.pooled.restricted(rows)
                ranges = np.array([self._range(prediction, row) for row in rows])
                weights = _weights_in_mean(part, rows)
                lower, upper = np.average(ranges, axis=0, weights=weights).tolist()
                predicted = PredictedRange(prediction, lower, upper)
                judged = judge(part.distribution("mean"), predicted, ratio, part.mean)
                studies = [
                    StudyTest(row.study, (low, high), Summary.around(row.estimate, row.se))
                    for row, (low, high) in zip(rows, ranges.tolist(), strict=True)
                ]
                yield Test(
                    model=model,
                    effect=self.name,
                    subset="the rest"
                    if len(every) < len(covered(prediction, self.pooled.collection))
                    and not prediction.where
                    else subset_name(prediction),
                    scale=part.scale,
                    k=part.model.data.k,
                    predicted=(lower, upper),
                    mean=part.mean,
                    verdict=judged.verdict,
                    p_inside=judged.p_inside,
                    log_bf10=self.log_bayes_factors(rows, [model])[1][0] if untuned else None,
                    studies=tuple(studies) if prediction.by_study else (),
                    units=replace(
                        part.units, baseline=part.units.baseline and self._baselines[id(prediction)]
                    ),
                )

    def log_bayes_factors(
        self, rows: Sequence[Estimate], models: Sequence[str]
    ) -> tuple[int, list[float]]:
        """The number of studies, and each model against no effect in any of them."""
        part = self.pooled.restricted(list(rows))
        units, data, priors = part.model.units, part.model.data, part.model.priors
        used = [row for unit in units for row in unit.members]
        k = len({row.sample_key for row in used}) if part.model.rho is not None else len(used)
        if any(self._differ(unit.members, models) for unit in units):
            # One sample's estimates face different predictions, so they cannot be combined.
            apart = part.varied(independent=True, rho=None, cluster=part.options.cluster).model
            units, samples = apart.units, codes(u.members[0].sample_key for u in apart.units)
            first = np.unique(samples, return_index=True)[1][samples]
            levels = tuple(level[first] for level in apart.data.levels) or (samples,)
            data = replace(apart.data, sample=samples, rho=part.options.rho, levels=levels)
            priors = apart.priors
        firsts = [unit.members[0] for unit in units]
        null = log_marginal(data, priors, [])
        return k, [log_marginal(data, priors, list(self._claims(m, firsts))) - null for m in models]

    def _claims(self, model: str, rows: Sequence[Estimate]) -> Iterator[Claim]:
        """Study by study, every effect lies at one place within its range."""
        holding = [self._holding[model][id(row)] for row in rows]
        for prediction in {id(p): p for p in holding}.values():
            inside = np.array([p is prediction for p in holding], float)
            if not prediction.by_study:
                baseline = self._baselines[id(prediction)]
                evidence = as_hypothesis(prediction, self.pooled.scale, baseline).log_evidence
                yield Claim(np.zeros(len(rows)), inside, evidence)
                continue
            lower, upper = inside * np.transpose(list(map(self._range, holding, rows)))
            if (upper > lower).any():
                yield Claim(lower, upper - lower, Interval(0, 1).log_evidence)
            else:
                yield Claim(lower, inside, _NOTHING_OPEN)

    def next_studies(self) -> Iterator[NextStudy]:
        """One of typical precision, in each subset for which every model has one prediction."""
        cells: dict[tuple[int, ...], list[Estimate]] = {}
        for row in self._predicted if len(self.models) > 1 else ():
            cells.setdefault(tuple(id(h[id(row)]) for h in self._holding.values()), []).append(row)
        for rows in cells.values():
            predictions = [holding[id(rows[0])] for holding in self._holding.values()]
            part, se = self.pooled.restricted(rows), statistics.median(row.se for row in rows)
            taus = [part.fit.tau(level).estimate for level in range(1 + len(part.model.levels))]
            noise = float(np.linalg.norm([se, *taus]))
            # Where predictions differ from study to study, the next one is like any of them.
            like = (
                rows[:: 1 + len(rows) // 20] if any(p.by_study for p in predictions) else rows[:1]
            )
            found = [discrimination([self._values(p, r) for p in predictions], noise) for r in like]
            chance, gain = np.mean(found, axis=0).tolist()
            subsets = dict.fromkeys(subset_name(p) for p in predictions if p.where)
            yield NextStudy(self.name, "; ".join(subsets) or "all", se, chance, gain)

    def _values(self, prediction: Prediction, row: Estimate) -> Floats:
        """Equally likely values of the effect."""
        if not prediction.samples:
            lower, upper = self._range(prediction, row)
            return lower + (upper - lower) * _QUANTILES
        unit, scale, baseline = prediction.unit, self.pooled.scale, self._baselines[id(prediction)]
        quantiles = np.quantile(prediction.samples, _QUANTILES).tolist()
        return np.array([convert(x, unit, scale, baseline) for x in quantiles])
