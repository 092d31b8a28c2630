"""The `fit` command."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from evisynth.commands.common.command import command
from evisynth.commands.fit.analysis import analysed
from evisynth.commands.fit.fit_result import Fit
from evisynth.commands.fit.fits_result import Fits, Part
from evisynth.commands.fit.options import FitOptions
from evisynth.commands.fit.origin import in_sample
from evisynth.commands.fit.parts import parts, split_columns
from evisynth.commands.fit.reading import read_trials
from evisynth.commands.fit.registered import registered_tests
from evisynth.commands.fit.request import Request, stored_collection
from evisynth.commands.fit.trials import Trials
from evisynth.commands.records.add import add_estimate
from evisynth.core.arrays import keep_freed_memory
from evisynth.core.errors import EvisynthError
from evisynth.core.progress import silent_stages
from evisynth.core.threads import in_threads, one_thread
from evisynth.mixed.multiplicity import holm

_MANY_TRIALS = 5_000  # in one fit


@command(FitOptions)
@one_thread()
def fit(options: FitOptions) -> Fit | Fits:
    """With several regions or measures, the result is a `Fits`, which has a `Fit` for each."""
    keep_freed_memory()
    request, notes = Request.of(options), list[str]()
    trials = read_trials(request)
    result: Fit | Fits
    if (columns := split_columns(request, trials, notes)) or request.measures:
        result = _each(request, trials, columns, notes)
    else:
        result = _stored(request, *analysed(request, trials))
        if request.plan and result.effect:
            tests = registered_tests(result.effect, request.plan)
            result = replace(result, notes=(*tests, *result.notes))
    if options.output:
        result.save_html(options.output, overwrite=options.overwrite)
    return result


def _stored(request: Request, result: Fit, what: str) -> Fit:
    if not (request.target and result.stored):
        return result
    name, db, notes = request.target.effect.name, request.options.db, list(result.notes)
    row = in_sample(result.stored, stored_collection(name, db).estimates, notes)
    changed = add_estimate(name, row, db=db)
    notes += [f"{changed.summary} It is {what}.", *changed.notes]
    return replace(result, stored=row, notes=tuple(notes))


def _each(request: Request, trials: Trials, columns: list[str], notes: list[str]) -> Fits:
    """A fit that fails is listed with its cause, and stops no other."""
    options = request.options
    for name in ("save_posterior", "script"):
        if name in options:
            raise EvisynthError(
                "One file cannot hold several fits.",
                "Choose one with --where, or leave out {option}.",
                name,
            )
    quiet = replace(request, options=options.changed(progress=silent_stages))
    wanted = list(parts(quiet, trials, columns))
    has_measures = len(request.measures) > 1 or trials.usual("measure") in columns
    results = _attempts([part[1:] for part in wanted], not (has_measures or request.bayes))
    found, failures = [], []
    with options.progress("Fitting each part") as advance:
        for (by, own, _), done in zip(wanted, results, strict=True):
            try:
                if isinstance(done, EvisynthError):
                    raise done
                found.append(Part.of(by, own.measure, _stored(own, *done)))
            except EvisynthError as failure:
                found.append(Part(by=by, measure=own.measure, error=failure.note))
                failures.append(failure)
            advance(len(found), len(wanted))
    fits = [part.fit for part in found if part.fit]
    if not fits:
        raise failures[0]

    found = _adjusted(found)
    digest = hashlib.sha256("".join(one.provenance.input_hash for one in fits).encode())
    departures = (d for one in fits if one.registration for d in one.registration.departures)
    return Fits(
        registration=request.registration
        and request.registration.departing(*dict.fromkeys(departures)),
        fits=found,
        by=columns,
        every_effect=not (request.names_effect or request.plan or len(request.contrasts) == 1),
        notes=(*notes, *(note for note in fits[0].notes if all(note in one.notes for one in fits))),
        provenance=replace(fits[0].provenance, input_hash=digest.hexdigest()),
    )


def _attempts(
    wanted: list[tuple[Request, Trials]], are_alike: bool
) -> Iterator[tuple[Fit, str] | EvisynthError]:
    """Large fits share the cores after the first, since threads must not race to import."""

    def attempt(part: tuple[Request, Trials]) -> tuple[Fit, str] | EvisynthError:
        try:
            return analysed(*part)
        except EvisynthError as failure:
            return failure

    yield (first := attempt(wanted[0]))
    is_loaded = are_alike and not isinstance(first, EvisynthError)
    is_large = max(len(rows) for _, rows in wanted) > _MANY_TRIALS
    yield from in_threads(attempt, wanted[1:], is_loaded and is_large)


def _adjusted(found: list[Part]) -> list[Part]:
    """The leading effects are one family, whatever their names, and so is each other effect."""
    families: dict[str, dict[tuple[int, str], float]] = {}
    for i, part in enumerate(found):
        for place, (name, p) in enumerate(part.p_values.items()):
            families.setdefault(name if place else "", {})[i, name] = p
    adjusted: dict[tuple[int, str], float] = {}
    for family in families.values():
        adjusted |= dict(zip(family, holm(list(family.values())), strict=True))
    own = ({name: adjusted[i, name] for name in part.p_values} for i, part in enumerate(found))
    return [
        replace(part, p_adjusted=next(iter(ps.values()), None), adjusted=ps)
        for part, ps in zip(found, own, strict=True)
    ]
