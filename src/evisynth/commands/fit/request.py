"""What the user asks of `fit`, checked before any trial is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evisynth.commands.common.declaring import given, listed
from evisynth.commands.common.frozen import Registration, registration_of
from evisynth.commands.common.sources import store_path
from evisynth.commands.fit.options import BayesOptions, FitOptions
from evisynth.commands.fit.prior_file import Plan, PriorFile, is_prior_file, read_prior_file
from evisynth.commands.fit.response_scale import wanted_scale
from evisynth.commands.fit.sources import names_in
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Collection, Effect
from evisynth.core.text import as_number
from evisynth.design.formula import Formula
from evisynth.design.levels import Contrast
from evisynth.design.where import Where, parse_conditions
from evisynth.intake import entry
from evisynth.store.reading import reading


@dataclass(frozen=True)
class Request:
    options: FitOptions
    formula: Formula | None
    contrasts: Sequence[Contrast]
    within: Mapping[str, str]
    weights: Mapping[str, float]
    measures: Sequence[str]
    bayes: bool
    details: Mapping[str, Any]  # the user's own fields of the estimate
    target: Collection | None  # of --add-to
    source: Collection | None  # of --prior-from
    files: Mapping[str, PriorFile]  # by their quoted names
    scale: str | None  # the one that the options, effects and files all ask for
    stated: str | None  # the first contrast that an effect or a file states in words
    plan: Plan | None  # of the first frozen analysis among the files
    registration: Registration | None  # likewise
    measure: str | None = None  # the one of `measures` that is being fitted
    is_part: bool = False  # of several fits

    @property
    def names_effect(self) -> bool:
        """Whether the user said which effect is meant, beyond ordering levels."""
        return bool(self.options.coefficient is not None or self.within or self.weights)

    @staticmethod
    def of(options: FitOptions) -> "Request":
        labels = {name: getattr(options, name) for name in ("study", "paper", "sample", "citation")}
        moderators = entry.typed_moderators(options.moderator)
        details = {"study": "", **entry.typed_fields(given(**labels))}
        details["moderators"] = {k: v for k, v in moderators.items() if v is not None}
        priors = listed(options.prior)
        _check_study(details, options.add_to, options.prior_from)
        _check_sampling(
            options.engine, options.draws, options.seed, len(priors + listed(options.null))
        )
        target, source = (
            None if name is None else stored_collection(name, options.db)
            for name in (options.add_to, options.prior_from)
        )
        files = {f"'{p}'": read_prior_file(Path(p)) for p in priors if is_prior_file(p)}
        owners: dict[str, Effect | PriorFile] = {
            **{f"'{c.effect.name}'": c.effect for c in (target, source) if c},
            **files,
        }
        frozen = [p for p in priors if (file := files.get(f"'{p}'")) and file.is_frozen]
        measures = names_in(options.measure)
        text = str(options.formula).strip()
        if measures and text.startswith("~"):
            text = f"response {text}"
        formula = None if options.formula is None else Formula.parse(text)
        if "weights" in options and ("coefficient" in options or "within" in options):
            raise EvisynthError(
                "Weights say all that there is to say about the effect.",
                "Leave out --coefficient and --within, or {option}.",
                "weights",
            )
        return Request(
            options=options,
            formula=formula,
            contrasts=_pairs(options.contrast),
            within=_within(options.within),
            weights={} if options.weights is None else _weights(options.weights),
            measures=measures,
            registration=registration_of(Path(frozen[0])) if frozen else None,
            plan=next(filter(None, (file.plan for file in files.values())), None),
            bayes=any(options.only(BayesOptions).given().values()),
            details=details,
            target=target,
            source=source,
            files=files,
            scale=wanted_scale(options.scale, {n: o.scale for n, o in owners.items()}, formula),
            stated=next(filter(None, (owner.contrast for owner in owners.values())), None),
        )


def stored_collection(name: str, db: str | Path | None) -> Collection:
    with reading(store_path(db)) as store:
        return store.collection(name)


def _pairs(contrast: Any) -> list[Contrast]:
    items = listed(contrast)
    pairs = items if all(isinstance(item, list | tuple) for item in items) else [items]
    if any(len(pair) != 2 for pair in pairs):
        raise EvisynthError(
            '--contrast takes two levels, like ("plural", "singular"), or a list of such pairs.'
        )
    return [(str(plus), str(minus)) for plus, minus in pairs]


def _within(given: Where) -> dict[str, str]:
    conditions = parse_conditions(given, "--within")
    found = {c.column: c.value for c in conditions if c.relation == "="}
    if len(found) < len(conditions):
        raise EvisynthError(
            "A simple effect is taken at one level of each other factor.",
            "Write it like `--within grammar=ungrammatical`.",
        )
    return found


def _weights(given: str | Mapping[str, float]) -> dict[str, float]:
    if isinstance(given, Mapping):
        pairs = [(str(name), str(weight)) for name, weight in given.items()]
    else:
        pairs = [part.rpartition("=")[::2] for part in str(given).split(",")]
    found = {}
    for name, text in pairs:
        top, bottom = map(as_number, [*text.split("/", 1), "1"][:2])
        if not name.strip() or name.strip() in found or top is None or not bottom:
            raise EvisynthError(
                f"The weights '{given}' cannot be read.",
                "Name each condition once, like `--weights a=1,b=-1/2,c=-1/2`.",
            )
        found[name.strip()] = top / bottom
    weights = np.array(list(found.values()))
    plus, minus = weights.clip(0).sum(), -weights.clip(max=0).sum()
    if not 1e-6 < plus < 1e6 or abs(plus - minus) > 0.011 * plus:
        raise EvisynthError(
            f"The positive weights add up to {plus:g} and the negative ones to {0 - minus:g}, so "
            "they do not compare conditions.",
            "Give weights that cancel.",
        )
    # Thirds typed as 0.33 must cancel exactly, or the intercept would leak into the effect.
    weights *= max(plus, minus) / np.where(weights > 0, plus, minus)
    return dict(zip(found, weights.tolist(), strict=True))


def _check_study(details: dict[str, Any], add_to: str | None, prior_from: str | None) -> None:
    if add_to is not None and not details["study"]:
        raise EvisynthError("--add-to needs a label for the estimate. Give one with --study.")
    used = {"study", "paper", "sample"} if prior_from is not None else set()
    if add_to is None and (
        idle := [name for name, value in details.items() if value and name not in used]
    ):
        raise EvisynthError(
            f"--{idle[0].removesuffix('s')} describes a stored estimate. "
            "Add --add-to EFFECT, or leave it out."
        )


def _check_sampling(engine: str, draws: int | None, seed: int, hypotheses: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise EvisynthError(f"--seed {seed}: give a whole number of 0 or more.")
    if draws is not None and engine == "pymc":
        raise EvisynthError(
            "--draws is for importance sampling; PyMC draws until it converges. Leave it out."
        )
    if draws is not None and not (isinstance(draws, int | np.integer) and 1000 <= draws <= 200_000):
        raise EvisynthError(f"--draws {draws}: give a whole number from 1,000 to 200,000.")
    if hypotheses > 50:
        raise EvisynthError("There are over 50 priors and nulls. Give fewer.")
