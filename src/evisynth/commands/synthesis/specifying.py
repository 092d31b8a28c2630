"""From the model options to the model that they ask for."""

from collections.abc import Sequence
from typing import Any

from evisynth.commands.common.declaring import listed
from evisynth.commands.synthesis.options import ModelOptions
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection
from evisynth.core.scale import Scale
from evisynth.core.text import find_name, folded
from evisynth.design.moderators import moderator_terms
from evisynth.design.where import parse_conditions
from evisynth.pooling.extended import AVERAGED
from evisynth.pooling.model import Model, Specification, build_model

_BAYESIAN_OPTIONS = ("mean_prior", "tau_prior", "moderator_prior", "family")
_CLUSTER_WORDS = ("auto", "none")


def model_for(collection: Collection, options: ModelOptions) -> Model:
    method = options.method
    _check_baseline(options.baseline, Scale.of(collection.effect.scale))
    if method != "bayes" and (unused := [name for name in _BAYESIAN_OPTIONS if name in options]):
        raise EvisynthError(
            f"A prior or a family has no meaning with the method {method}.",
            "Leave out {option} or --method.",
            unused[0],
        )

    def column(name: str, option: str) -> str:
        return find_name(name, collection.column_names, option)

    at = {}
    for condition in parse_conditions(options.at, "--at"):
        if condition.relation != "=":
            raise EvisynthError(
                f"'{condition}' is not one value.", "Write {option} like language=German.", "at"
            )
        at[column(condition.column, "--at")] = condition.value
    outcomes = column(options.outcomes, "--outcomes") if options.outcomes else None
    if outcomes and options.independent:
        raise EvisynthError(
            "Correlated outcomes and independence contradict each other.",
            "Leave out {option}; `--rho 0` makes the sampling errors independent.",
            "independent",
        )
    implied = [outcomes, *at] if outcomes else list(at)
    formula = moderator_terms(listed(options.moderator), collection.column_names, implied)
    if "moderator_prior" in options and not formula:
        raise EvisynthError("There is no slope for the prior.", "Give {option} too.", "moderator")
    dependence = dependence_of(options)
    asked = Specification(
        method=method,
        family=AVERAGED if options.bias == "average" else options.family,
        formula=formula,
        at=at,
        levels=_levels(listed(dependence["cluster"]), collection.column_names),
        outcomes=outcomes,
        rho=_rho(options),
        shared_controls=dependence["shared_controls"] == "correlate",
        as_stated=options.likelihood == "normal",
        by_containment=options.cluster_df == "contain",
        mean_prior=options.mean_prior,
        tau_prior=folded(options.tau_prior),
        moderator_prior=options.moderator_prior,
    )
    if options.bias == "average" and (method, options.family) != ("bayes", "normal"):
        raise EvisynthError(
            "The average over bias is of Bayesian models with normal study effects.",
            f"Leave out {{option}} or --{'family' if method == 'bayes' else 'method'}.",
            "bias",
        )
    model = build_model(collection, asked)
    if options.bias == "average" and (reason := model.why_no_average):
        raise EvisynthError(
            f"There is no average over bias: {reason}.", "Leave out {option}.", "bias"
        )
    return model


def _levels(texts: Sequence[str], names: Sequence[str]) -> list[tuple[str, ...]] | None:
    """As in lme4, a/b is the levels a and a:b, and a:b is the combinations of the two."""
    words = [folded(text) for text in texts if folded(text) in _CLUSTER_WORDS]
    if words and len(texts) > 1:
        raise EvisynthError(
            f"'{words[0]}' cannot be one of several levels ({one_of(texts)}).",
            "Give {option} each column, and `paper` for the papers.",
            "cluster",
        )
    if words or not texts:
        return [] if words == ["none"] else None
    paths: list[tuple[str, ...]] = []
    for text in texts:
        is_column = folded(text) in map(folded, names)
        path: tuple[str, ...] = ()
        for step in [[text]] if is_column else [part.split(":") for part in text.split("/")]:
            path += tuple(find_name(name, names, "--cluster") for name in step)
            paths.append(path)
    return list(dict.fromkeys(paths))


def dependence_of(options: ModelOptions) -> dict[str, Any]:
    """Independence covers papers and control groups, unless their own options are given."""
    ignoring = {"cluster": "none", "shared_controls": "ignore"}
    return {
        name: word if options.independent and name not in options else getattr(options, name)
        for name, word in ignoring.items()
    }


def _check_baseline(baseline: float | None, scale: Scale) -> None:
    """On log-odds, plans take it as a probability."""
    if baseline is None or 1 <= baseline <= 1e6 or (scale.counts == "odds" and 0 < baseline < 1):
        return
    raise EvisynthError(
        f"{baseline:g} is no reading time.", "Give {option} in ms, from 1 to 1,000,000.", "baseline"
    )


def _rho(options: ModelOptions) -> float | None:
    if options.independent and "rho" in options:
        raise EvisynthError(
            "A correlation and independence contradict each other.",
            "Give {option} or --independent.",
            "rho",
        )
    if not 0 <= options.rho <= 0.99:
        raise EvisynthError(
            f"A correlation of {options.rho} is out of range.",
            "Give {option} from 0 to 0.99.",
            "rho",
        )
    return None if options.independent else options.rho
