"""The `meta` command."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.synthesis import meta_result as results
from evisynth.commands.synthesis import regression
from evisynth.commands.synthesis.metafor_script import save_metafor_script
from evisynth.commands.synthesis.options import MetaOptions, PredictionOptions
from evisynth.commands.synthesis.pooled import Pooled, pool
from evisynth.commands.synthesis.ranges import predicted_range
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.summary import Coefficient, Summary
from evisynth.core.text import find_name
from evisynth.pooling import robust
from evisynth.pooling.classical import MULTILEVEL, Classical
from evisynth.pooling.fit import Fit
from evisynth.pooling.integrated import Integrated
from evisynth.pooling.layers import blocks_of
from evisynth.pooling.model import Model
from evisynth.pooling.reporting import LOG_DELTA_SD
from evisynth.pooling.sampled import Sampled, compare_with_normal
from evisynth.pooling.term_tests import moderator_tests
from evisynth.render import netcdf

_DRAWS = 4000
_MAX_SAVED_STUDIES = 2000


@command(MetaOptions)
def meta(options: MetaOptions) -> results.Meta:
    pooled = pool(options.source, options)
    save_posterior, axis = options.save_posterior, options.axis
    if "engine" in options:
        pooled = replace(pooled, engine=options.engine)
    model, units = pooled.model, pooled.units
    if model.method != "bayes" and (options.engine == "pymc" or save_posterior):
        raise EvisynthError(
            "Only a Bayesian fit has a posterior to sample.",
            "Leave out {option} or --method.",
            "save_posterior" if save_posterior else "engine",
        )
    if pooled.is_averaged and options.engine == "pymc":
        raise EvisynthError(
            "The average over bias is never sampled.", "Leave out {option}.", "engine"
        )
    if axis and not -np.inf < axis[0] < axis[1] < np.inf:
        raise EvisynthError(
            "The limits of the plot are no range.",
            "Give {option} two finite numbers, the lower first.",
            "axis",
        )

    fit = pooled.fit
    classical = fit if isinstance(fit, Classical) else regression.reml_beside(model)
    notes = [*pooled.notes, *_notes(pooled, classical)]
    robust_rows = _robust(model, classical, notes) if classical else ()
    taus, tests, parts, column = _taus(model, fit), [], {}, ""
    if model.moderators:
        with options.progress("Testing each term") as advance:
            for test in moderator_tests(model, classical):
                tests.append(test)
                advance(len(tests), len(model.design.formula))
    if options.subgroup:
        column = find_name(options.subgroup, pooled.collection.column_names, "--subgroup")
        parts = regression.subgroups_of(pooled, column)
        notes += regression.on_split_studies(pooled, column, parts)
        tests += regression.subgroup_term(pooled, column, notes) if len(parts) > 1 else ()
    family = fit if isinstance(fit, Sampled | Integrated) else None
    sampler = fit if isinstance(fit, Sampled) else None
    if options.script:
        save_metafor_script(model, classical, Path(options.script), options.overwrite)
    if save_posterior:
        netcdf.save_netcdf(_draws(pooled, options.seed, notes), save_posterior, options.overwrite)
    return results.Meta(
        effect=pooled.collection.effect,
        scale=pooled.scale,
        k=model.data.k,
        n_estimates=sum(len(unit.members) for unit in model.units),
        n_papers=None if model.papers is None else int(model.papers.max()) + 1,
        n_incomplete=sum(row.is_incomplete for row in pooled.collection.estimates),
        n_without_moderator=model.without_moderator,
        n_without_events=len(model.empty),
        method=model.method,
        model=model.description,
        interval_rule=_interval_rule(pooled),
        priors=_prior_texts(model),
        at=dict(model.at),
        mean=pooled.mean,
        tau=taus[0].summary,
        tau_cluster=taus[1].summary if model.levels else None,
        taus=taus,
        new_study=pooled.new_study,
        p_negative=float(fit.distribution().cdf(0))
        if model.method == "bayes" and model.scale.has_null
        else None,
        in_ms=results.InMs(units.baseline, units.plain(pooled.mean), units.plain(pooled.new_study))
        if units.baseline
        else None,
        natural=results.Natural(
            units.plain_unit, *map(units.plain, (pooled.mean, pooled.new_study))
        )
        if units.converts and not units.baseline
        else None,
        heterogeneity=classical.heterogeneity() if classical and model.data.residual_df else None,
        classical=_classical_summary(model, classical, taus if classical is fit else None)
        if classical
        else None,
        studies=tuple(
            results.PooledStudy(
                unit.label, unit.estimate, unit.se, Summary.around(unit.estimate, unit.se), shrunken
            )
            for unit, shrunken in zip(model.units, fit.shrunken(), strict=True)
        ),
        coefficients=_coefficients(model, fit),
        tests=tuple(tests),
        levels=tuple(
            results.Group(level.moderator, level.name, len(level.rows), fit.summary(level.weights))
            for level in model.design.levels
        ),
        subgroups=tuple(
            results.Group(column, level, p.model.data.k, p.mean, p.fit.tau(), p.units.baseline)
            for level, p in parts.items()
        ),
        subgroup_test=regression.subgroup_test(pooled, parts),
        outcomes=tuple(regression.pooled_outcomes(pooled)),
        correlations=tuple(regression.outcome_correlations(pooled)),
        robust=robust_rows,
        mean_with_papers=_mean_with_papers(pooled),
        tau_sensitivity=tuple(_tau_sensitivity(pooled)),
        diagnostics=sampler.diagnostics if sampler else None,
        loo=compare_with_normal(family, model.priors) if family and _can_compare(pooled) else None,
        delta=family.delta() if family and model.family == "selection" else None,
        predicted=_predicted(pooled),
        axis=axis,
        pooled=pooled,
        parts=parts,
        notes=tuple(notes),
        provenance=pooled.provenance("meta", options, options.seed if save_posterior else None),
    )


def _taus(model: Model, fit: Fit) -> tuple[results.LevelTau, ...]:
    names = enumerate(("estimate", *model.levels))
    return tuple(results.LevelTau(**asdict(fit.tau(level)), level=name) for level, name in names)


def _can_compare(pooled: Pooled) -> bool:
    return pooled.options.family != "normal" and pooled.model.data.residual_df >= 2


def _notes(pooled: Pooled, classical: Classical | None) -> Iterator[str]:
    model = pooled.model
    if not model.scale.is_log_time:
        if "baseline" in pooled.options:
            yield f"The baseline converts log-ms to ms, so it does nothing here, in {pooled.scale}."
    elif pooled.baseline is None:
        text = "No study has a baseline reading time."
        yield Note(text, "Give {option} to see the results in ms.", option="baseline")
    if np.isinf(pooled.new_study.sd):
        yield "The half-Cauchy prior leaves some posterior SDs infinite here; the intervals hold."
    if classical and classical.method == model.method and classical.has_rival_maximum:
        yield "The likelihood has more than one maximum in tau. The highest is reported."


def _interval_rule(pooled: Pooled) -> str:
    model = pooled.model
    if model.method == "bayes":
        is_exact = not (model.extended or model.outcomes or len(model.levels) > 1)
        how = "by NUTS" if pooled.is_sampled else "exact" if is_exact else "by integration"
        return f"central 95% posterior intervals ({how}); tau is the posterior median"
    if model.is_common:
        return "95% Wald (z) intervals"
    if model.stated.is_multilevel:
        return "95% t intervals on the clusters' degrees of freedom; profile likelihood for tau"
    return "95% Knapp-Hartung (t) intervals, on at least the Wald SE; Q-profile for tau"


def _prior_texts(model: Model) -> dict[str, str]:
    if model.method != "bayes":
        return {}
    texts = {
        "mean": str((model.extended or model).priors.mean or "flat"),
        "tau": str(model.priors.tau),
    }
    for name, prior in zip(model.levels, model.priors.levels, strict=False):
        texts[f"tau of {name}"] = str(prior)
    if model.outcomes:
        texts["correlations"] = "uniform"
    if model.moderators:
        texts["slopes"] = str(model.priors.slopes or "flat")
    if model.family == "selection":
        texts["log delta"] = f"normal(0, {LOG_DELTA_SD})"
    return texts


def _coefficients(model: Model, fit: Fit) -> tuple[Coefficient, ...]:
    if not model.moderators:
        return ()
    rows = zip(model.design.terms, model.design.coefficient_weights(), strict=True)
    if isinstance(fit, Classical):
        return tuple(Coefficient.of(n, fit.summary(w), fit.df(w), fit.p_value(w)) for n, w in rows)
    return tuple(Coefficient.of(name, fit.summary(weights)) for name, weights in rows)


def _classical_summary(
    model: Model, fit: Classical, taus: tuple[results.LevelTau, ...] | None
) -> results.ClassicalSummary:
    taus = taus or _taus(model, fit)
    return results.ClassicalSummary(
        method=fit.method,
        mean=fit.summary(),
        wald_se=fit.wald_se(),
        df=fit.df(),
        p=fit.p_value(),
        tau=taus[0].summary,
        tau_cluster=taus[1].summary if model.levels else None,
        taus=taus,
        new_study=fit.summary(new_study=True),
        log_likelihood=fit.maxima[0][0] if fit.maxima else None,
        moderator_chi_square=fit.moderator_chi_square() if model.moderators else None,
        r2=fit.r_squared()
        if model.moderators and not (model.is_common or model.outcomes)
        else None,
    )


def _robust(model: Model, fit: Classical, notes: list[str]) -> tuple[Coefficient, ...]:
    """Beside a classical fit with levels, or a Bayesian one whose clusters were chosen."""
    is_chosen = model.levels and model.papers is None
    if not (is_chosen if model.method == "bayes" else fit.data.is_multilevel):
        return ()
    if blocks_of(fit.data)[-1].max() < fit.data.groups.max():
        notes.append("The CR2 check is left out: crossed levels leave no independent clusters.")
        return ()
    if np.bincount(fit.data.groups).max() > robust.MAX_CLUSTER_SIZE:
        notes.append(
            f"The CR2 check is left out: a cluster has over {robust.MAX_CLUSTER_SIZE:,} rows."
        )
        return ()
    names = ["mean", *model.design.terms[1:]]
    rows = robust.cluster_robust(fit, names, np.eye(len(names)))
    if shaky := [row.name for row in rows if not (row.df or 0) >= robust.MIN_DF]:
        notes.append(
            f"The CR2 check has under {robust.MIN_DF} degrees of freedom for {', '.join(shaky)}, "
            "too few to be trusted."
        )
    return tuple(rows)


def _mean_with_papers(pooled: Pooled) -> Summary | None:
    """By three-level REML, beside a textbook method that has no level for papers."""
    if pooled.model.papers is None or pooled.model.method in ("bayes", *MULTILEVEL):
        return None
    nested = pooled.varied(method="reml")
    return nested.mean if "paper" in nested.model.levels else None


def _tau_sensitivity(pooled: Pooled) -> Iterator[results.TauVariant]:
    model = pooled.model
    if model.method == "bayes" and model.few_studies:
        for factor in (0.5, 1, 2):
            varied = pooled.with_priors(model.priors.widened(factor))
            fit = varied.fit
            prior = str(varied.model.priors.tau)
            yield results.TauVariant(prior, fit.summary(), fit.summary(new_study=True))


def _predicted(pooled: Pooled) -> tuple[float, float] | None:
    """The first stored prediction, for the forest plot, where it can be put on the same axis."""
    try:
        found = predicted_range(
            pooled.predictions, pooled.scale, pooled.baseline, PredictionOptions()
        )
    except EvisynthError:
        return None
    return (found.lower, found.upper) if found else None


def _draws(pooled: Pooled, seed: int, notes: list[str]) -> Any:
    model, rng = pooled.model, np.random.default_rng(seed)
    with_studies = model.data.k <= _MAX_SAVED_STUDIES
    draws = pooled.fit.draws(_DRAWS, with_studies, rng)
    variables = {
        "mean": draws.coefficients[:, 0],
        "tau": draws.taus[:, 0],
        "new_study": draws.new_study,
    }
    labels: dict[str, Any] = {}
    if model.cluster:
        variables["tau_cluster"] = draws.taus[:, 1]
    if len(model.levels) > 1:
        variables["taus"], labels["taus"] = draws.taus, ("level", ["estimate", *model.levels])
    if model.moderators:
        variables["coefficients"] = draws.coefficients @ model.design.coefficient_weights().T
        labels["coefficients"] = ("term", model.design.terms)
    if draws.true_effects is not None:
        variables["shrunken"] = draws.true_effects
        labels["shrunken"] = ("study", [unit.label for unit in model.units])
    else:
        notes.append(f"With over {_MAX_SAVED_STUDIES:,} studies, their own draws are not saved.")
    tree = netcdf.as_tree(variables, labels)
    if isinstance(pooled.fit, Sampled):
        tree["sample_stats"] = pooled.fit.tree["sample_stats"]
    return tree
