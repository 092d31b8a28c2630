"""What `power`, `plan` and `simulate` assume."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evisynth.commands.common.declaring import Options, listed
from evisynth.commands.common.result import Provenance, Result
from evisynth.commands.common.units import Units
from evisynth.commands.plan.assumptions import Assumptions
from evisynth.commands.plan.options import PlanningOptions
from evisynth.commands.plan.values import parts_of
from evisynth.commands.plan.variability import CannotPlanError, Variability
from evisynth.commands.synthesis.pooled import Pooled
from evisynth.core.components import VarianceComponents, parse_components, pooled_components
from evisynth.core.distribution import Distribution
from evisynth.core.estimate import Collection, Estimate
from evisynth.core.notes import Note
from evisynth.core.plain import fingerprint
from evisynth.evidence.hypotheses import Hypothesis, mild_sd, named_priors, parse_hypothesis
from evisynth.planning.batches import Engine
from evisynth.planning.outcome import Expectation, Outcome
from evisynth.planning.stopping import Stopping
from evisynth.planning.study import Study


@dataclass(frozen=True)
class Setting:
    options: PlanningOptions
    pooled: Pooled | None
    scale: str | None
    study: Study
    variability: Variability
    expected: Expectation
    stopping: Stopping | None
    engine: Engine
    origin: str  # of the effect
    optimistic: bool
    transfer: str | None  # what is assumed in carrying the stored effect to this contrast
    own_notes: tuple[str, ...]

    @property
    def rows(self) -> Sequence[Estimate]:
        return self.pooled.collection.included if self.pooled else ()

    @property
    def source_of_effect(self) -> Pooled | None:
        return None if "effect" in self.options else self.pooled

    def usual(self, name: str) -> tuple[int, Note]:
        """The stored studies' median "subjects" or "items" in whole lists, and a note on it."""
        sizes = [size for row in self.variability.studies if (size := getattr(row, name))]
        sizes = sizes or [size for row in self.rows if (size := getattr(row, name))]
        if not sizes:
            raise CannotPlanError(
                f"No stored study says how many {name} are usual.", "Give {option}.", name
            )
        step = self.study.subject_step if name == "subjects" else self.study.layout.sets
        size = step * max(2, math.ceil(statistics.median(sizes) / step))
        origin = "as in the stored study" if len(sizes) == 1 else "the stored studies' median"
        rounded = "" if size == statistics.median(sizes) else ", rounded up for equal lists"
        return size, Note(
            f"{size:,} {name} were taken ({origin}{rounded}).",
            "For another number, give {option}.",
            option=name,
            kind="assumed",
        )

    def assumptions(self, designs: Sequence[Outcome] = ()) -> Assumptions:
        study, expected = self.study, self.expected
        baseline = expected.baseline
        units = self.pooled.units if self.pooled else Units(self.scale or "", baseline)
        natural = (
            {"unit": units.plain_unit, "effect": units.plain(expected.summary)}
            if units.converts
            else None
        )
        sd, source = pooled_components(study.sds), self.source_of_effect
        engine = "exact" if study.calculation and not self.stopping else "simulation"
        return Assumptions(
            effect=expected.summary,
            effect_in_ms=expected.summary.in_ms(baseline) if baseline else None,
            effect_origin=self.origin,
            optimistic=self.optimistic,
            transfer=self.transfer,
            bias_averaged=bool(source and source.is_averaged),
            log_bf_bias=source.log_bf_bias if source else None,
            bias_sentence=source.bias_sentence if source else "",
            scale=self.scale,
            baseline=baseline,
            predicted_range=expected.predicted,
            equivalence=expected.equivalence,
            natural=natural,
            units=units,
            tails=study.test.tails,
            stopping=self.stopping,
            outcome=study.outcome,
            probabilities=study.probabilities,
            design=study.design,
            conditions=study.layout.name,
            contrast=study.layout.weights,
            between=study.layout.between,
            lists=study.shares,
            missing=study.missing,
            sd=sd if study.has_items else (sd.residual or sd.subject) if study.sd_meaning else None,
            sd_origin=self.variability.origin,
            sd_varies=len(study.sds) > 1,
            correlated=study.correlated,
            alpha=None if study.test.t2 else study.test.alpha,
            engine="formula" if self.engine.formula else engine,
            seed=self.engine.seed,
            study=study,
            approximated={study.is_approximated((d.subjects, d.items or 1)) for d in designs},
        )

    def notes(self) -> list[str]:
        notes = list(self.source_of_effect.notes) if self.source_of_effect else []
        if self.optimistic:
            text = (
                "The effect is one study's own estimate, and such estimates tend to be too large. "
                "Read the results as an optimistic bound for a future study; they say nothing "
                "about the study that gave the estimate."
            )
            notes.append(Note(text, kind="caution"))
        if self.engine.formula:
            text = (
                "The formula takes the variances as known, so it is optimistic, above all with "
                "few items."
            )
            remedy = "Leave out {option} for a figure to report."
            notes.append(Note(text, remedy, option="engine", kind="caution"))
        size = sum(weight for weight in self.study.layout.weights if weight > 0)
        if abs(size - 1) > 0.01 and self.study.layout.factorial_effect != "interaction":
            text = (
                f"The contrast's positive weights sum to {size:g}, so the effect is taken to be "
                f"{size:g} times the difference between the two sides' means."
            )
            remedy = f"If it is that difference itself, divide the weights by {size:g}."
            notes.append(Note(text, remedy, option="contrast", kind="assumed"))
        if self.study.test.t2:
            text = "The rule |t| > 2 is too liberal with few items: see its Type I error."
            notes.append(Note(text, kind="caution"))
        return [*notes, *self.own_notes, *self.variability.notes]

    def resolved(self) -> dict[str, object]:
        """The options that would give the same study whatever the stored ones' design."""
        study = self.study
        if not study.has_items:
            return {"design": study.design}
        return {
            "design": study.design,
            "conditions": study.layout.name,
            "between": study.layout.between or "none",
        }

    def provenance(self, command: str, asked: Options) -> Provenance:
        shown = {name: _recorded(value) for name, value in asked.recorded().items()}
        for name in shown.keys() & {"contrast", "lists", "looks"}:  # as they are typed
            shown[name] = ",".join(map(str, parts_of(shown[name])))
        if self.pooled:
            record = self.pooled.provenance(command, asked.changed(**shown), self.engine.seed)
        else:
            record = Provenance(command, None, shown, fingerprint(shown), self.engine.seed)
        if "sd_from" in shown:
            return replace(record, input_hash=fingerprint([record.input_hash, self.study.sds]))
        return record

    def hypotheses(self) -> list[Hypothesis]:
        """The priors that were asked for, then the usual three: a Bayes factor depends on them."""
        asked = [parse_hypothesis(prior, "--prior") for prior in listed(self.options.prior)]
        # Subjects and items add about a quarter to the residual SD.
        response_sd = 1.25 * pooled_components(self.study.sds).noise
        usual = named_priors(mild_sd(self.scale, response_sd), [self.expected.sign], asked)
        return [*asked, *(prior for _, prior in usual)]


def _recorded(value: object) -> object:
    if isinstance(value, Distribution):
        if len(value.weights) > 1:
            return str(value)
        return value.mean if value.is_point else f"normal({value.mean!r},{value.sd!r})"
    if isinstance(value, Collection):
        return value.effect.name
    if isinstance(value, VarianceComponents):
        return parse_components(value)
    if isinstance(value, list | tuple):
        return [_recorded(item) for item in value]
    return "FIT.json" if isinstance(value, Result) else value
