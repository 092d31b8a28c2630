"""The written parts of a report: the four approaches, the methods and the references."""

import re
from collections.abc import Iterator, Sequence

from evisynth.commands.common.result import Analysis
from evisynth.commands.report.chain_result import Chain
from evisynth.commands.report.references import cited
from evisynth.commands.synthesis.rope_result import Rope
from evisynth.core.estimate import Collection
from evisynth.core.notes import Note
from evisynth.core.scale import Scale
from evisynth.core.version import VERSION
from evisynth.design.where import where_text
from evisynth.evidence.rope import MEANINGS
from evisynth.pooling.units import joined
from evisynth.render.blocks import Quantities, Section, Text
from evisynth.render.numbers import bayes_factor, counted, number, span

_METHOD_REFERENCES = (
    "Bartoš, F., Maier, M., Wagenmakers, E.-J., Doucouliagos, H., & Stanley, T. D. (2023). Robust "
    "Bayesian meta-analysis: Model-averaging across complementary publication bias adjustment "
    "methods. Research Synthesis Methods, 14(1), 99–116.",
    "Gelman, A., & Carlin, J. B. (2014). Beyond power calculations: Assessing Type S (sign) and "
    "Type M (magnitude) errors. Perspectives on Psychological Science, 9(6), 641–651.",
    "Roberts, S., & Pashler, H. (2000). How persuasive is a good fit? A comment on theory testing. "
    "Psychological Review, 107(2), 358–367.",
    "Vasishth, S. (2023). Some right ways to analyze (psycho)linguistic data. Annual Review of "
    "Linguistics, 9, 273–291.",
    "Vasishth, S., & Gelman, A. (2021). How to embrace variation and accept uncertainty in "
    "linguistic and psycholinguistic data analysis. Linguistics, 59, 1311–1342.",
)
_CHECKS = {
    "sensitivity": "repeated the analysis under other assumptions",
    "bf": "computed Bayes factors across a range of priors (Vasishth, 2023)",
    "influence": "left out each study in turn",
    "bias": "looked for selective reporting (Bartoš et al., 2023)",
}


def four_approaches(chain: Chain) -> Section:
    meta = chain.meta
    rows = [row for unit in meta.pooled.model.units for row in unit.members]
    passing = sum(abs(row.estimate) > 2 * row.se for row in rows)
    negative, positive = (sum(sign * row.estimate > 0 for row in rows) for sign in (-1, 1))
    units = meta.units
    least, most = (number(units.value(end(row.estimate for row in rows))) for end in (min, max))
    sides = f"{negative:,} negative and {positive:,} positive"
    if units.null == 1:
        sides = f"{negative:,} below 1 and {positive:,} above"
    of_all = f"of {counted(len(rows), 'estimate')}"
    table = [
        [
            "1. Count significant results",
            f"{passing:,} {of_all} with |t| above 2.",
            "With low power this mostly counts luck, and the results that pass are overestimates.",
        ],
        [
            "2. Show the intervals",
            sides + (f", from {least} to {most} ({units.plain_unit})." if len(rows) > 1 else "."),
            "That shows the pattern and the noise, but gives no single answer.",
        ],
        [
            "3. Pool them",
            f"The mean is {meta.units.phrase(meta.mean)}{meta.units.at_baseline}.",
            "That gives the size of the effect, but not whether a theory predicted that size.",
        ],
        [
            "4. Compare with a prediction",
            _verdict(chain.rope) if chain.rope else "No predicted range is stored.",
            "Testing a theory needs both a narrow prediction and precise data.",
        ],
    ]
    lead = "The same studies, read in the four ways that Vasishth and Gelman (2021) contrast."
    return Section(
        "Four readings of the evidence",
        [Text(lead), Quantities([(name, f"{here} {worth}") for name, here, worth in table])],
    )


def _verdict(rope: Rope) -> str:
    letter = rope.mean.verdict
    return f"Against {rope.model}, the mean is {letter}, {MEANINGS[letter]}."


def methods(chain: Chain, further: Sequence[Analysis] = ()) -> list[str]:
    """Paragraphs that match the options used."""
    *synthesis, software = synthesis_methods(chain, further)
    return [*synthesis, *planning_methods(chain), software]


def synthesis_methods(chain: Chain, further: Sequence[Analysis]) -> Iterator[str]:
    yield " ".join(_pooling(chain))
    if rope := chain.rope:
        yield (
            f"We compared 95% intervals with the predicted range of {span(*rope.range)} "
            f"{rope.unit} ({rope.model}), following Vasishth and Gelman (2021), and counted an "
            f"interval as uninformative if it covered the range or was over "
            f"{rope.ratio:g} times as wide." + rope.tuning_caveat
        )
    checks = [_CHECKS[analysis.provenance.command] for analysis in further]
    yield (f"We also {joined(checks)}. " if checks else "") + (
        f"All analyses used evisynth {VERSION}, on inputs with the hash "
        f"{chain.meta.provenance.input_hash[:12]}."
    )


def planning_methods(chain: Chain) -> Iterator[str]:
    if adjusted := chain.meta.pooled.adjusted:
        yield (
            f"Selective reporting had a Bayes factor of {bayes_factor(adjusted.log_bf_bias or 0)}, "
            "so the plan and the prior average over its possible forms (Bartoš et al., 2023)."
        )
    if plan := chain.plan:
        assumed = plan.assumptions
        simulations = plan.designs[0].simulations if plan.designs else 0
        yield (
            f"The plan is for {assumed.design_text()}, analysed with {assumed.analysis_text()}. "
            f"We computed it by {assumed.method_text(simulations)}. Type S and Type M errors "
            "follow Gelman and Carlin (2014)."
        )
    prior = chain.prior
    meant = "the pooled mean" if prior.of == "mean" else "the effect in a new study"
    vague = f", plus a vague component of weight {prior.robust:g}" if prior.robust else ""
    yield (
        f"The exported prior approximates the distribution of {meant} by "
        f"{counted(len(prior.components) - bool(prior.robust), 'normal component')}{vague}."
    )


def _pooling(chain: Chain) -> Iterator[str]:
    meta, rho = chain.meta, chain.meta.pooled.model.rho
    options = meta.provenance.options
    where = f" that meet {where_text(options['where'])}" if "where" in options else ""
    pooled = f"{counted(meta.n_estimates, 'estimate')}{where}"
    yield f"We pooled {pooled}, {_each(meta.pooled.collection)}, by {meta.model}."
    if meta.at:
        yield f"The mean and the new study are for {where_text(meta.at)}."
    notes = {Note.of(note): Note.of(note).option for note in meta.pooled.model.notes}
    if rho is not None:
        yield f"Estimates from the same participants were given a sampling correlation of {rho:g}."
    elif options.get("independent"):
        yield "All estimates were treated as independent."
    if "shared_controls" in notes.values():
        yield "Comparisons that share a control group were correlated as the groups' sizes imply."
    if meta.k < meta.n_estimates:
        yield f"We combined correlated estimates, leaving {counted(meta.k, 'study', 'studies')}."
    said = ("rho", "cluster", "shared_controls")
    yield from (note.for_page() for note, option in notes.items() if option not in said)
    if meta.priors:
        priors = ", ".join(f"{prior} for {name}" for name, prior in meta.priors.items())
        yield f"The priors were {priors.replace('for mean', 'for the mean')}."
    yield f"We report {meta.interval_rule}."
    if meta.diagnostics:
        yield f"The sampler gave {meta.diagnostics}."
    if meta.in_ms:
        origin = (
            "as given" if "baseline" in options else "the geometric mean of the studies concerned"
        )
        yield (
            f"A difference d in log-ms is shown as 2·B·sinh(d/2) ms, at a baseline B of "
            f"{number(meta.in_ms.baseline)} ms ({origin})."
        )
    elif meta.units.converts:
        yield f"Results are transformed back, and shown as the {meta.units.plain_unit}."


def _each(collection: Collection) -> str:
    name = collection.effect.scale
    scale = Scale.of(name)
    if not scale.compares:
        return f"each on the {name} scale"
    if scale.is_experimental or any(row.items for row in collection.included):
        return f"each the full difference between two conditions in {name}"
    if scale.standardised_by:
        is_computed = any(
            "estimate" not in row.reported for row in collection.included if row.reported
        )
        how = " (Hedges' g, where we computed it from the reported figures)" if is_computed else ""
        return f"each the standardised mean difference between two groups{how}"
    return f"each comparing two groups on the {name} scale"


def selection(chain: Chain) -> str:
    """Which estimates were used, where --where chose them."""
    where = chain.meta.provenance.options.get("where")
    return f"Only estimates that meet {where_text(where)} are used." if where else ""


def conditions_at(chain: Chain) -> str:
    return " and ".join(f"{name} = {value}" for name, value in chain.meta.at.items())


def references(collection: Collection, text: str) -> list[str]:
    """Those of the studies and models, and those of the methods that the text cites."""
    works = set(map(cited, collection.estimates))
    works |= {prediction.citation for prediction in collection.predictions}
    # One entry for each work, however it is punctuated.
    texts = (*sorted(filter(None, works)), *(w for w in _METHOD_REFERENCES if _cites(text, w)))
    return sorted({re.sub(r"\W", "", text): text for text in texts}.values(), key=str.casefold)


def _cites(text: str, work: str) -> bool:
    author, year = work.partition(",")[0], re.findall(r"\d{4}", work)[0]
    return re.search(rf"{author}\D{{1,20}}{year}", text) is not None
