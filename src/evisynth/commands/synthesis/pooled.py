"""From a source and the model options to a pooled effect, where every analysis starts."""

import functools
import statistics
from dataclasses import dataclass, replace
from typing import Any, cast

from evisynth.commands.common.declaring import Options
from evisynth.commands.common.options import Evidence, MetaResult, SeedOptions, SourceOptions
from evisynth.commands.common.result import Provenance
from evisynth.commands.common.sources import load
from evisynth.commands.common.units import Units
from evisynth.commands.synthesis.options import ModelOptions
from evisynth.commands.synthesis.ranges import applied
from evisynth.commands.synthesis.specifying import model_for
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Collection, Estimate, Prediction
from evisynth.core.notes import Note
from evisynth.core.plain import fingerprint
from evisynth.core.summary import Summary
from evisynth.core.text import folded, same_value
from evisynth.design.where import where_text
from evisynth.pooling.averaging import Ensemble, ensemble_if_biased
from evisynth.pooling.extended import AVERAGED, too_large
from evisynth.pooling.fit import Fit
from evisynth.pooling.integrated import Integrated
from evisynth.pooling.model import Model
from evisynth.pooling.priors import Priors
from evisynth.render.numbers import bayes_factor


@dataclass(frozen=True, eq=False)
class Pooled:
    """The evidence, the model for it, and its fit."""

    collection: Collection
    name: str | None
    options: ModelOptions
    source_notes: tuple[str, ...]
    model: Model
    seed: int
    engine: str = "exact"
    log_bf_bias: float | None = None  # where that is why the model is averaged over bias

    @functools.cached_property
    def fit(self) -> Fit:
        if self.is_sampled:
            with self.options.progress("Sampling with PyMC") as progress:
                return self.model.sample(self.seed, progress)
        if self.model.family == "normal":
            return self.model.fit()
        with self.options.progress("Integrating") as progress:
            return replace(self.model.integrable(), progress=progress).fit()

    @property
    def is_sampled(self) -> bool:
        """A family with too many coefficients for a lattice is left to PyMC."""
        model = self.model
        return self.engine == "pymc" or bool(model.family != "normal" and too_large(model.stated))

    @property
    def is_averaged(self) -> bool:
        return self.model.family == AVERAGED

    @property
    def tau_is_stated(self) -> bool:
        return folded(self.options.tau_prior) not in ("plausible", "scaled")

    @functools.cached_property
    def _signs_of_bias(self) -> Ensemble | None:
        model = self.model
        asked = self.options.bias, model.method, model.family
        if asked != ("auto", "bayes", "normal") or model.why_no_average:
            return None
        with self.options.progress("Looking for selective reporting") as progress:
            return ensemble_if_biased(model.literature, model.priors, self.tau_is_stated, progress)

    @functools.cached_property
    def ensemble(self) -> Ensemble:
        """The 36 models of bias."""
        with self.options.progress("Averaging over 36 models") as progress:
            return self._signs_of_bias or Ensemble(
                self.model.literature, self.model.priors, self.tau_is_stated, progress
            )

    @property
    def _needs_adjusting(self) -> bool:
        return bool(self._signs_of_bias) and self.ensemble.calls_for_adjusting

    @functools.cached_property
    def averaged(self) -> "Pooled":
        """The Bayesian analysis averaged over bias, whatever the evidence for that."""
        model = replace(self.model.with_one_tau(), family=AVERAGED)
        log_bf = self.ensemble.log_bf(self.ensemble.biased) if self._needs_adjusting else None
        return replace(self, model=model, engine="exact", log_bf_bias=log_bf)

    @property
    def adjusted(self) -> "Pooled | None":
        """That average, where the default is in force and the evidence calls for it."""
        return self.averaged if self._needs_adjusting else None

    @property
    def carried(self) -> "Pooled":
        """What plans and priors rest on."""
        return self.adjusted or self

    @property
    def bias_sentence(self) -> str:
        """For the headline of a result that is averaged over bias; else empty."""
        if self.log_bf_bias is None:
            return "This is averaged over selective reporting." if self.is_averaged else ""
        evidence = bayes_factor(self.log_bf_bias)
        return f"This is averaged over selective reporting, which has a Bayes factor of {evidence}."

    def pooled_evidence(self) -> "Pooled":
        return self

    @property
    def scale(self) -> str:
        return self.collection.effect.scale

    @functools.cached_property
    def baseline(self) -> float | None:
        """Of the studies that are like --at, where any of those has one; else of all."""
        rows = [row for row in self.collection.included if row.baseline]
        at = self.model.at.items()
        alike = [
            row
            for row in rows
            if all(
                same_value(row.column(c), v) for c, v in at if c in self.model.design.categorical
            )
        ]
        known = [row.baseline for row in alike or rows if row.baseline]
        return self.options.baseline or (statistics.geometric_mean(known) if known else None)

    @functools.cached_property
    def units(self) -> Units:
        return Units.of(self.collection, self.baseline)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = self.source_notes + self.model.notes
        if self.log_bf_bias is not None:
            text = "The evidence for selective reporting passes a Bayes factor of 3."
            notes += (Note(text, "`{option} none` gives the unadjusted answer.", option="bias"),)
        elif (
            self.options.bias == "auto"
            and self.model.method == "bayes"
            and (reason := too_large(self.model.stated))
        ):
            notes += (Note(f"The check for selective reporting is left out: {reason}."),)
        return notes

    @property
    def predictions(self) -> list[Prediction]:
        return applied(self.collection, self.model.at)

    @functools.cached_property
    def mean(self) -> Summary:
        return self.fit.summary()

    @functools.cached_property
    def new_study(self) -> Summary:
        return self.fit.summary(new_study=True)

    def distribution(self, of: str = "new-study") -> Distribution:
        return self._of_mean if of == "mean" else self._of_new_study

    @functools.cached_property
    def _of_mean(self) -> Distribution:
        return self.fit.distribution()

    @functools.cached_property
    def _of_new_study(self) -> Distribution:
        return self.fit.distribution(new_study=True)

    def mean_after(self, estimate: float, se: float) -> Summary:
        """The pooled mean once one more study is added."""
        if isinstance(self.fit, Integrated):
            return self.fit.after(estimate, se)
        return self.model.mean_after(estimate, se)

    def varied(self, **changes: Any) -> "Pooled":
        """The same evidence under other model options; None removes one."""
        options = self.options.changed(**changes)
        return replace(
            self, options=options, model=model_for(self.collection, options), log_bf_bias=None
        )

    def with_priors(self, priors: Priors) -> "Pooled":
        return replace(self, model=replace(self.model, priors=priors))

    def restricted(self, estimates: list[Estimate]) -> "Pooled":
        """Some of the evidence under the same options."""
        collection = replace(self.collection, estimates=tuple(estimates))
        return replace(self, collection=collection, model=model_for(collection, self.options))

    @functools.cached_property
    def _input_hash(self) -> str:
        return fingerprint(self.collection)

    def provenance(self, command: str, options: Options, seed: int | None = None) -> Provenance:
        seed = self.seed if seed is None and self.is_sampled else seed
        recorded = self.options.recorded() | options.recorded()
        record = Provenance(command, self.name, recorded, self._input_hash, seed)
        return replace(record, db=self.options.db, about=self._about())

    def _about(self) -> str:
        effect, where, at = self.collection.effect, self.options.where, self.options.at
        parts = {
            "Effect": effect.name,
            "Contrast": effect.contrast,
            "Only estimates with": where and where_text(where),
            "For studies with": at and where_text(at),
            "Scale": self.scale,
        }
        return " ".join(f"{name}: {text}." for name, text in parts.items() if text)


def pool(source: Evidence, options: Options) -> Pooled:
    """Takes the model options and the seed, and ignores any others. Fitting waits until needed.

    Evidence that is pooled already keeps its options, except for those that are given here.
    """
    chosen = options.only(ModelOptions)
    if isinstance(source, MetaResult):
        pooled = cast("Pooled", source.pooled_evidence())
        earlier = pooled.options.given()
        changes = {k: v for k, v in chosen.given().items() if earlier.get(k) != v}
        if late := changes.keys() & SourceOptions.declared.keys() - {"db"}:
            raise EvisynthError(
                "These estimates are pooled already.", "Give {option} to `meta`.", min(late)
            )
        return pooled.varied(**changes) if changes else pooled
    loaded = load(source, chosen)
    model = model_for(loaded.collection, chosen)
    seed = options.only(SeedOptions).seed
    return Pooled(loaded.collection, loaded.name, chosen, loaded.notes, model, seed)
