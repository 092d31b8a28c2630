"""A binary or an ordinal response: the logistic or cumulative-logit mixed model."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from evisynth.commands.common.declaring import listed
from evisynth.commands.fit import categorical_checks as checks
from evisynth.commands.fit.categorical_result import CategoricalResult, Natural
from evisynth.commands.fit.categories import (
    Categories,
    Seen,
    ordered_categories,
    too_many,
    two_categories,
)
from evisynth.commands.fit.fit_result import Fit
from evisynth.commands.fit.model import Model
from evisynth.commands.fit.options import FitOptions
from evisynth.commands.fit.outcome import Outcome
from evisynth.commands.fit.priors import Alternative
from evisynth.commands.fit.request import Request
from evisynth.commands.fit.trials import Trials
from evisynth.core.arrays import Floats
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.core.progress import Stages
from evisynth.core.scale import LOG_ODDS
from evisynth.core.summary import Coefficient, Summary
from evisynth.design.focus import Focus
from evisynth.design.syntax import Node
from evisynth.design.terms import INTERCEPT
from evisynth.evidence.hypotheses import Stated
from evisynth.mixed.back_transform import midpoint
from evisynth.mixed.design import Design
from evisynth.mixed.generalised.fit import (
    AT_CEILING,
    GeneralisedFit,
    compile_fitter,
    fit_generalised,
)
from evisynth.mixed.generalised.natural import expected_score, weighted_scores

_LONG = 200_000  # trials × random terms, from which a fit shows its progress


class Categorical(Outcome[GeneralisedFit]):
    categories: Categories  # once `values` has read them

    def __init__(self, options: FitOptions) -> None:
        self.options, self.is_numeric = options, "order" not in options

    @abstractmethod
    def _categories(self, seen: Seen, name: str, notes: list[str]) -> Categories: ...

    def method(self, reml: bool) -> str:
        return "ML"

    def values(self, response: Node, trials: Trials, notes: list[str]) -> Floats:
        if (seen := Seen.of(response, trials, self.is_numeric)) is None:
            raise too_many(response.text)
        if len(seen.keys) > 1:
            self.categories = self._categories(seen, response.text, notes)
        if len(seen.keys) < 2 or not np.ptp(self.categories.codes):
            raise EvisynthError(
                f"{response.text} is {seen.labels[0]} in every trial, so nothing can be compared.",
                "Check its column and --where.",
            )
        return self.categories.codes.astype(float)

    def scale(
        self, response: Node, values: Floats, trials: Trials, request: Request, notes: list[str]
    ) -> str:
        if request.scale not in (None, LOG_ODDS):
            raise EvisynthError(
                f"{response.text} is {self.name}, so its effects are in {LOG_ODDS} and not in "
                f"{request.scale}.",
                f"Use an effect in {LOG_ODDS}, or give `--outcome continuous` for a linear model.",
            )
        low, high = self.categories.labels[0], self.categories.labels[-1]
        if not self.categories.is_evident:
            if request.target or request.source or request.files:
                raise EvisynthError(
                    f"Nothing says whether {low} or {high} counts as success, so the effect's "
                    "sign is open.",
                    "Name it with {option}.",
                    "success",
                )
            text, remedy = f"{high} counts as success.", f"For {low}, give {{option}}."
            notes.append(Note(text, remedy, option="success", kind="assumed"))
        return LOG_ODDS

    def fit(self, design: Design, reml: bool, stages: Stages) -> GeneralisedFit:
        arrays = design.response.astype(np.intp), design.fixed, design.groupings
        with stages("Compiling the fitter, for this first run only") as progress:
            compile_fitter(progress)
        if len(design.fixed) * sum(design.blocks) < _LONG:
            return fit_generalised(*arrays, textbook=not reml)
        with stages("Fitting the model") as progress:
            return fit_generalised(*arrays, textbook=not reml, progress=progress)

    def natural(self, model: Model, fit: GeneralisedFit, rows: Floats, weights: Floats) -> Summary:
        return weighted_scores(fit, rows, weights, self.categories.scores)

    def result(
        self,
        model: Model,
        fit: GeneralisedFit,
        focus: Focus,
        shared: dict[str, Any],
        notes: list[str],
    ) -> Fit:
        thresholds = self._thresholds(model, fit)
        if thresholds:  # they take the intercept's place
            shared["coefficients"] = [c for c in shared["coefficients"] if c.name != INTERCEPT]
        if fit.penalised:
            notes.append(
                "Some responses are at or near ceiling, where the likelihood alone gives no "
                "usable estimate. So the fit is penalised: each standardised predictor has the "
                f"prior normal(0, {AT_CEILING.slope_sd:g}), which is normal(0, "
                f"{2 * AT_CEILING.slope_sd:g}) on the difference of two equally frequent "
                "conditions, and each standardised random term's SD has "
                f"halfnormal({AT_CEILING.random_sd:g})."
            )
        return CategoricalResult(
            **shared,
            **checks.findings(model, fit, focus, self.categories, notes),
            response=model.formula.response.text,
            categories=self.categories.labels,
            success=None if thresholds else self.categories.labels[-1],
            thresholds=thresholds,
            penalised=fit.penalised,
            natural=self._natural(model, fit, focus, shared) if focus else None,
            components=model.components(focus, fit.covariances, None),
        )

    def _thresholds(self, model: Model, fit: GeneralisedFit) -> list[Coefficient]:
        return []

    def _natural(
        self, model: Model, fit: GeneralisedFit, focus: Focus, shared: dict[str, Any]
    ) -> Natural:
        (rows, weights), effect = model.design.grid.cells(focus), shared["effects"][0]
        typical = expected_score(rows @ fit.estimates, fit.thresholds, self.categories.scores)
        sides = [float(weights.clip(0) @ typical), float(-weights.clip(None, 0) @ typical)]
        return Natural(
            unit=shared["natural_unit"],
            effect=effect.natural,
            compared=sides if focus.is_difference else None,
            odds_ratio=effect.converted(LOG_ODDS, "odds ratio", None),
        )

    def bayes(
        self,
        model: Model,
        fit: GeneralisedFit,
        focus: Focus,
        asked: Sequence[Alternative],
        nulls: Sequence[Stated],
        options: FitOptions,
        notes: list[str],
    ) -> dict[str, Any]:
        from evisynth.commands.fit.bayes import analyse
        from evisynth.commands.fit.categorical_bayes import sampling_of

        sampling = sampling_of(model, fit, focus, self.categories, options)
        return analyse(model, sampling, asked, nulls, options, notes)

    def stored(self, model: Model, fit: GeneralisedFit, focus: Focus) -> dict[str, Any]:
        thresholds = fit.thresholds - midpoint(fit, *model.design.grid.cells(focus))
        own: dict[str, Any] = {"thresholds": tuple(thresholds.tolist())}
        if self.name == "binary":
            own = {"probability": float(expit(-thresholds[0]))}
        return own | {"components": model.components(focus, fit.covariances, None)}


class Binary(Categorical):
    name = "binary"

    def _categories(self, seen: Seen, name: str, notes: list[str]) -> Categories:
        return two_categories(seen, name, self.options.success)

    def natural_unit(self, model: Model) -> str:
        return "probability"

    def natural(self, model: Model, fit: GeneralisedFit, rows: Floats, weights: Floats) -> Summary:
        found = super().natural(model, fit, rows, weights)
        if len(rows) > 1:
            return found
        lower, upper = expit(fit.test(rows[0])[4:]).tolist()
        return replace(found, lower=lower, upper=upper)


class Ordinal(Categorical):
    name = "ordinal"

    def _categories(self, seen: Seen, name: str, notes: list[str]) -> Categories:
        order = [part for text in listed(self.options.order) for part in str(text).split(",")]
        found = ordered_categories(seen, name, order)
        scores, names = found.scores, dict(enumerate(order, 1))
        if not (scores % 1).any() and np.ptp(scores) < 2 * len(scores):
            span = names or range(int(scores[0]), int(scores[-1]))
            if unused := [names.get(k, str(k)).strip() for k in span if k not in scores]:
                notes.append(f"No trial has the response {one_of(unused)}, so the model omits it.")
        return found

    def fit(self, design: Design, reml: bool, stages: Stages) -> GeneralisedFit:
        ones = np.ones(len(design.fixed))
        if design.terms.terms[0] and np.linalg.lstsq(design.fixed, ones)[1].sum() > 1e-6:
            raise EvisynthError(
                "An ordinal model's thresholds are its intercepts, so it cannot go without one.",
                "Drop the 0 or -1 from the fixed effects.",
            )
        return super().fit(design, reml, stages)

    def natural_unit(self, model: Model) -> str:
        return "mean rating"

    def _thresholds(self, model: Model, fit: GeneralisedFit) -> list[Coefficient]:
        """As clmm gives them: where every predictor is 0, with Wald intervals."""
        p, labels = len(fit.estimates), self.categories.labels
        rows = np.eye(len(fit.joint_covariance))[p:]
        rows[:, 0] = -1 if model.design.terms.names[0] == INTERCEPT else 0
        values = rows @ np.concatenate([fit.estimates, fit.thresholds])
        ses = np.sqrt((rows @ fit.joint_covariance @ rows.T).diagonal())
        return [
            Coefficient.of(f"{labels[k]}|{labels[k + 1]}", Summary.around(value, se))
            for k, (value, se) in enumerate(zip(values.tolist(), ses.tolist(), strict=True))
        ]
