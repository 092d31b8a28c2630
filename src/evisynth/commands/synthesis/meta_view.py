"""The tables of `meta`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from evisynth.commands.synthesis.forest_view import forest_figure
from evisynth.commands.synthesis.regression_view import (
    cochrans_test,
    outcome_tables,
    regression_figures,
    subgroup_difference,
    tests_table,
)
from evisynth.core.summary import Coefficient
from evisynth.render.blocks import (
    Block,
    Cell,
    Detail,
    Quantities,
    Rows,
    Section,
    Table,
    Text,
)
from evisynth.render.numbers import (
    count,
    interval,
    number,
    p_text,
    p_value,
    percent,
    typical,
)

if TYPE_CHECKING:
    from evisynth.commands.synthesis.meta_result import ClassicalSummary, Group, Meta, PooledStudy

MAX_ROWS_SHOWN = 40  # in the terminal, without being asked
_EXPLANATION = (
    "Each study measures its own true effect with error, and the true effects vary around a mean "
    "with an SD called tau. Precise studies count for more. The interval for the mean says where "
    "the average effect lies; the wider interval for a new study says what true effect the next "
    "experiment should expect. A shrunken estimate is a study's own estimate, drawn towards the "
    "mean by as much as its imprecision warrants."
)


def meta_view(meta: "Meta") -> Section:
    studies = _study_table(meta)
    blocks: list[Block] = [
        Text(meta.headline),
        Table("", ["95% intervals", *meta.units.headers()], list(_pooled_rows(meta))),
        Quantities(list(_model_rows(meta))),
        *_further_tables(meta),
        forest_figure(meta),
        *regression_figures(meta.pooled),
        studies if meta.k <= MAX_ROWS_SHOWN else Detail([studies]),
    ]
    return Section("Pooled effect", blocks, _EXPLANATION)


def _pooled_rows(meta: "Meta") -> Iterator[list[Cell]]:
    cells = partial(meta.units.cells, like=meta.mean)
    blank = [""] * (len(meta.units.headers()) - 1)
    fits: list[tuple[str, Meta | ClassicalSummary]] = [("", meta)]
    if meta.method == "bayes" and meta.classical:
        fits.append((" (REML)", meta.classical))
    for suffix, fit in fits:
        yield [f"Mean{suffix}", *cells(fit.mean)]
        if suffix or not meta.pooled.model.is_common:
            yield [f"New study{suffix}", *cells(fit.new_study)]
            yield [f"Tau{suffix}", *blank, interval(fit.tau, like=meta.mean)]
        for tau in fit.taus[1:]:
            yield [f"Tau of {tau.level}{suffix}", *blank, interval(tau, like=meta.mean)]
    if found := meta.adjusted:
        yield ["Mean (averaged over bias)", *cells(found.mean)]
        yield ["New study (averaged over bias)", *cells(found.new_study)]


def _model_rows(meta: "Meta") -> Iterator[tuple[str, Cell]]:
    if meta.effect.contrast:
        yield "Contrast", meta.effect.contrast
    yield "Model", meta.model
    if meta.priors:
        yield "Priors", "; ".join(f"{name}: {prior}" for name, prior in meta.priors.items())
    yield "Intervals", meta.interval_rule
    if meta.p_negative is not None:
        yield f"Chance of a mean below {meta.units.null:g}", percent(meta.p_negative, 1)
    if spread := meta.heterogeneity:
        test = f"Q({spread.df}) = {number(spread.q)}, {p_text(spread.p)}"
        beside = " (REML)" if meta.method == "bayes" else ""
        yield "Heterogeneity", f"{test}; I² = {spread.i2:.0f}%{beside}"
    if meta.classical and meta.classical.r2 is not None:
        yield "Explained by moderators", f"{meta.classical.r2:.0f}% of the heterogeneity"
    if meta.delta:
        yield "Relative chance of reporting (delta)", interval(meta.delta)
    if meta.diagnostics:
        yield "Sampler", str(meta.diagnostics)
    if loo := meta.loo:
        doubt = f"; Pareto k above 0.7 for {loo.unreliable}" if loo.unreliable else ""
        gain = f"{number(loo.difference, 2)} (SE {number(loo.difference_se, 2)})"
        yield "LOO gain over the normal model", f"{gain} in elpd{doubt}"


def _study_table(meta: "Meta") -> Table:
    like = typical(study.observed for study in meta.studies[:500])
    units = meta.units
    cell = partial(units.cell, like=like)

    width = 2 if meta.pooled.model.is_common else 3  # one true effect leaves nothing to shrink
    summaries: list[list[Cell]] = [
        ["Mean", cell(meta.mean), ""],
        ["New study", cell(meta.new_study), ""],
    ]

    def row(study: "PooledStudy") -> list[Cell]:
        return [study.study, *map(cell, (study.observed, study.shrunken)[: width - 1])]

    return Table(
        f"Studies ({units.header})",
        ["Study", "Estimate", "Shrunken"][:width],
        Rows(meta.studies, row),
        forest=1,
        null=units.null,
        log_axis=units.log_axis,
        of_studies=True,
        footer=[summary[:width] for summary in summaries[: width - 1]],
    )


def _subgroup_row(meta: "Meta", group: "Group") -> list[Cell]:
    own = replace(meta.units, baseline=group.baseline)
    plain = [own.cell(group.mean), number(group.baseline)] if group.baseline else ["", ""]
    return [
        f"{group.moderator} = {group.level}",
        count(group.k),
        *(plain if meta.in_ms else []),
        *(
            [interval(group.mean, like=meta.mean)]
            if meta.in_ms
            else own.cells(group.mean, meta.mean)
        ),
        interval(group.tau, like=meta.mean) if group.tau else "",
    ]


def _category(group: "Group") -> str:
    return group.level if ":" in group.moderator else f"{group.moderator} = {group.level}"


def _further_tables(meta: "Meta") -> Iterator[Block]:
    units = meta.units
    if meta.tests and meta.coefficients:
        yield tests_table(meta)
    if meta.coefficients:
        yield _coefficient_table(f"Coefficients, in {meta.scale}", meta.coefficients)
    yield from outcome_tables(meta)
    if levels := [g for g in meta.levels if g.moderator != meta.pooled.model.outcomes]:
        yield Table(
            "Mean in each category"
            if meta.outcomes
            else "Mean in each category, with one tau for all",
            ["Category", "Estimates", *units.headers()],
            [[_category(g), count(g.k), *units.cells(g.mean, meta.mean)] for g in levels],
        )
    if meta.subgroups:
        means = ["ms", "Baseline", meta.scale] if meta.in_ms else units.headers()
        columns = ["Subgroup", "Studies", *means, "Tau"]
        rows = [_subgroup_row(meta, group) for group in meta.subgroups]
        end = -1 if meta.pooled.model.is_common else None
        yield Table("Subgroups, each pooled on its own", columns[:end], [r[:end] for r in rows])
        if difference := subgroup_difference(meta):
            text = f"Difference between subgroups: {difference}."
            if meta.subgroup_test and meta.tests and not meta.pooled.model.is_common:
                text += (
                    f" RevMan's test gives {cochrans_test(meta)}, but rejects too often when "
                    "subgroups are small."
                )
            yield Text(text)
    if meta.robust:
        yield _coefficient_table("Cluster-robust (CR2) check of the classical fit", meta.robust)
    if meta.tau_sensitivity:
        yield Table(
            f"How much the prior on tau matters ({units.plain_unit})",
            ["Prior on tau", "Mean", "New study"],
            [
                [row.tau_prior, units.cell(row.mean), units.cell(row.new_study)]
                for row in meta.tau_sensitivity
            ],
        )


def _coefficient_table(caption: str, rows: tuple[Coefficient, ...]) -> Table:
    width = 3 if rows[0].p is None else 5
    cells: list[list[Cell]] = [
        [c.name, interval(c), number(c.sd), number(c.df), p_value(c.p)] for c in rows
    ]
    return Table(
        caption,
        ["Term", "Estimate", "SD" if rows[0].p is None else "SE", "df", "p"][:width],
        [row[:width] for row in cells],
    )
