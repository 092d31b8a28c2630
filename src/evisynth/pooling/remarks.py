"""What should be said about a meta-analytic model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evisynth.core.arrays import Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection, Estimate
from evisynth.core.notes import Note
from evisynth.core.text import as_number
from evisynth.pooling.classical import MULTILEVEL
from evisynth.pooling.dependence import Dependence
from evisynth.pooling.moderators import Design
from evisynth.pooling.units import Unit, joined

_AS_STATED = "`{option} normal` takes the SEs as stated."
AT_POOLED_EFFECT = Note(
    "Variances were taken at the pooled effect, so that no study's own estimate sets its weight.",
    _AS_STATED,
    option="likelihood",
)
COUNTS = Note(
    "Counts entered through their own likelihood, with nothing added to empty cells.",
    _AS_STATED,
    option="likelihood",
)
SEPARATED = Note(
    "Empty cells leave the effect unbounded on one side, so weak normal priors replace the flat "
    "ones and set that end of its interval.",
    "{option} and --moderator-prior give others.",
    option="mean_prior",
    kind="assumed",
)
FEW_STUDIES = Note(
    "With so few independent studies the heterogeneity (tau) is mostly assumed rather than "
    "measured, and so is the width of every interval that rests on it.",
    kind="assumed",
)
ONE_TAU = Note(
    "Beyond the normal model, the outcomes share one tau, and differ only in their means.",
    kind="assumed",
)
ONE_STUDY = Note(
    "This is one study's own interval. It cannot show how effects vary between studies, and "
    "nothing is known of what is plausible in this unit.",
    "Name a known scale with --scale, or state that variation with {option}.",
    option="tau_prior",
    kind="assumed",
)


def _labels(rows: Iterable[Estimate], most: int = 5) -> str:
    return one_of(dict.fromkeys(row.study for row in rows), most)


def on_evidence(
    collection: Collection, empty: Sequence[Estimate], as_stated: bool
) -> Iterator[str]:
    included = collection.included
    unused = [row for row in collection.estimates if row.excluded is not None]
    if excluded := [row for row in unused if not row.is_incomplete]:
        yield f"Excluded, and so not used: {_labels(excluded)}."
    if incomplete := [row for row in unused if row.is_incomplete]:
        yield f"Left out, because figures are missing: {_labels(incomplete)}."
    if empty:
        yield (
            f"Left out: {_labels(empty)}. With the same outcome for "
            "everyone in both groups, a trial says nothing about the ratio."
        )
    if bounded := [row for row in included if row.bound]:
        typical = "median bound" if len(bounded) == len(included) else "median exact SE"
        done = "taken as exact" if as_stated else f"capped at the {typical}"
        text = f"The SE is only an upper bound for {_labels(bounded)}. It was {done}."
        yield Note(text, kind="assumed")
    if imputed := [row for row in included if row.imputed]:
        yield Note(f"Figures were imputed for {_labels(imputed)}.", kind="assumed")


def after_losses(
    refusal: EvisynthError, lacking: Mapping[str, Sequence[Estimate]]
) -> EvisynthError:
    """A refusal of the design, which may follow from the rows that lack a moderator."""
    if not lacking:
        return refusal
    text = f"{refusal.note.text} The estimates that lack {' or '.join(lacking)} are not used."
    if refusal.note.option == "where":
        return EvisynthError(text, "Give {option} fewer terms, or fill in the values.", "moderator")
    return EvisynthError(text, refusal.note.remedy, refusal.note.option)


def on_design(
    design: Design, lacking: Mapping[str, Sequence[Estimate]], moderators: Sequence[str]
) -> Iterator[str]:
    if rest := [name for name in moderators if name not in design.at]:
        text = f"The mean and a new study are at the studies' average {joined(rest)}."
        yield Note(text, "{option} chooses a value.", option="at", kind="assumed")
    for column, rows in lacking.items():
        yield f"Left out, because {column} is missing: {_labels(rows)}."
    for column in design.continuous:
        known, wanted = design.columns.numbers(column), as_number(design.at.get(column))
        if wanted is not None and not known.min() <= wanted <= known.max():
            text = f"{column} = {design.at[column]} lies outside the studies' range"
            yield Note(f"{text}: it is an extrapolation.", kind="caution")
    if design.dropped:
        yield (
            f"Some combinations have not been studied, so {one_of(design.dropped, 4)} could not "
            "be estimated. The other coefficients of the interaction are then against the "
            "combinations that have been."
        )


def on_dependence(
    dependence: Dependence, units: Sequence[Unit], rho: float | None
) -> Iterator[str]:
    def labels(rows: Sequence[int]) -> str:
        return _labels((dependence.estimates[row] for row in rows), 4)

    treatment = "They stay separate"
    if dependence.is_combined:
        treatment = "Each sample's estimates are combined into one"
    if shared := dependence.same_participants:
        yield Note(
            f"{len(shared)} estimates share their sample with another ({labels(shared)}). "
            f"{treatment}, with sampling errors correlated at {rho:g}.",
            "{option} changes that and --independent turns it off.",
            option="rho",
            kind="assumed",
        )
    if arms := [row for control in dependence.controls for row in control.rows]:
        first, second, *_ = dependence.controls[0].shares
        yield Note(
            f"{len(arms)} estimates share their control group with another ({labels(arms)}). "
            f"{treatment.replace('sample', 'trial')}, with errors correlated as the groups' sizes "
            f"imply ({(first * second) ** 0.5:.2f} for the first two).",
            "If the control group was split between them already, use `{option} ignore`.",
            option="shared_controls",
        )
    outside = [
        unit.label
        for unit in units
        if len(unit.members) > 1
        and min(abs(unit.estimate - row.estimate) for row in unit.members) > 1e-9 * unit.se
        and len({unit.estimate > row.estimate for row in unit.members}) == 1
    ]
    if outside and shared:
        yield Note(
            f"The SEs within {one_of(outside, 4)} differ so much that, at this correlation, the "
            "combined estimate lies outside the separate ones.",
            "A lower {option} may be more plausible.",
            option="rho",
            kind="caution",
        )


def on_papers(
    papers: Ints | None, is_level: bool, method: str, estimates: Sequence[Estimate]
) -> Iterator[str]:
    if papers is None:
        return
    if is_level:
        whence = "The" if any(row.paper for row in estimates) else "By label or citation, the"
        yield Note(
            f"{whence} studies come from {papers.max() + 1:,} papers, which are a level of their "
            "own; a new study is one from a new paper.",
            "`{option} none` treats a paper's studies as independent.",
            option="cluster",
        )
    elif method in ("bayes", *MULTILEVEL):
        yield "Papers are no level here: the model leaves no differences between them to estimate."
    else:
        yield Note(
            "As in the textbook, this method treats the studies of one paper as independent.",
            "`{option} reml` and the default make papers a level.",
            option="method",
            kind="assumed",
        )
