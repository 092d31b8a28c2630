"""From a file and a request to trials, and from those to a model."""

import re
from dataclasses import replace

from evisynth.commands.fit.conditions import contrast_column, crossed_factors
from evisynth.commands.fit.default_model import condition_columns, maximal, response_header
from evisynth.commands.fit.excluding import Rules
from evisynth.commands.fit.from_platforms import (
    default_words,
    drop_other_experiments,
    with_default_response,
)
from evisynth.commands.fit.model import Model
from evisynth.commands.fit.outcomes import named_outcome, outcome_of
from evisynth.commands.fit.request import Request
from evisynth.commands.fit.response_scale import EYE_MEASURE, is_in_log_ms, is_in_ms
from evisynth.commands.fit.sources import MAIN, by_trial, names_in, open_trials
from evisynth.commands.fit.trials import Trials
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.core.scale import LOG_ODDS, Scale
from evisynth.design.formula import Formula, quoted
from evisynth.design.levels import Contrast
from evisynth.design.syntax import Node, parse
from evisynth.design.variables import FACTOR_CALLS
from evisynth.design.where import where_text
from evisynth.intake.cells import name_key
from evisynth.intake.platforms.opening import platform_of
from evisynth.intake.platforms.with_header import linger_names
from evisynth.intake.tables import Table
from evisynth.intake.trial_columns import USUAL
from evisynth.mixed.design import Design, Group, varies_within
from evisynth.render.numbers import counted

_MIN_ITEMS = 8


def read_trials(request: Request) -> Trials:
    options, formula = request.options, request.formula
    rules, own = Rules(options), formula.columns if formula else ()
    if options.labels is None and {"file", "experiment"} & {*map(name_key, names_in(options.by))}:
        options = options.changed(labels="shared")  # no fit has two files' participants

    def is_plain(table: Table) -> bool:
        """A formula in a platform's own column names is for its table as it stands.

        Linger's columns keep the user's names, so that table is plain only to fit its answers.
        """
        if linger_names(table):
            return "?" in where_text(options.where)
        return bool(own) and all(name in table.columns for name in own)

    trials = open_trials(
        options.trials, options, [*(own or MAIN), *request.measures], is_plain=is_plain
    )[0]
    if unknown := trials.renamed.keys() - {*USUAL, *own}:
        raise EvisynthError(
            f"--column: {one_of(sorted(unknown))} is no name in the formula, nor one of "
            f"{one_of(USUAL)}.",
            "Write it like --column rt=TotalTime.",
        )
    is_raw = platform_of(trials.table)
    words = options.words or (default_words(request, trials) if is_raw else None)
    trials = rules.selected(trials, words, _limited(request, trials))
    if is_raw:
        drop_other_experiments(request, trials)
        trials = with_default_response(request, trials)
    if options.min_accuracy or options.correct_only or options.rt_limits:
        rules.conditions = _counted_by(request, trials)
        rules.apply(trials)
    trials = _with_items(request, trials)
    return by_trial(trials, _fitted_columns(request, trials)) or trials


def _with_items(request: Request, trials: Trials) -> Trials:
    """Where a trial is one word or sentence, and others see it too, that is its item."""
    subject, is_open = trials.usual("subject"), not request.formula and "item" not in trials.renamed
    if is_open and subject and not any(map(trials.usual, ("item", "position", "region"))):
        for header in trials.named(("word", "target", "sentence")):
            items, pairs = (trials.combined(own).max() + 1 for own in ([header], [header, subject]))
            if items >= _MIN_ITEMS and pairs >= 2 * items and not trials.is_numeric(header):
                remedy = "For a model with no items, add `--column item=`."
                note = Note(f"{header} is taken to be the items.", remedy, kind="assumed")
                table = replace(trials.table, notes=(*trials.table.notes, note))
                return replace(trials, table=table, renamed={**trials.renamed, "item": header})
    return trials


def _fitted_columns(request: Request, trials: Trials) -> list[str]:
    """The responses, and whatever a formula sets against them."""
    formula, names = request.formula, list(request.measures)
    if formula:
        response = formula.response.names() if names else []
        return [*names, *(name for name in formula.columns if name not in response)]
    return names or [response_header(trials, _wanted_scale(request))]


def _wanted_scale(request: Request) -> str | None:
    return LOG_ODDS if named_outcome(request.options) in ("binary", "ordinal") else request.scale


def _limited(request: Request, trials: Trials) -> str | None:
    """The time that the limits are for. Each of several measures is limited by itself."""
    if not request.options.rt_limits or request.measures:
        return None
    for name in request.formula.response.names() if request.formula else ():
        if _is_time(trials, name):
            return trials.header(name)
    return Rules(request.options).usual_time(trials)


def _is_time(trials: Trials, name: str) -> bool:
    cells = trials.cells(name)
    values = cells.numbers[cells.codes[trials.rows]]
    return is_in_ms(values[values > 0])


def _counted_by(request: Request, trials: Trials) -> list[str]:
    """The columns that stand in for a condition column."""
    if trials.usual("condition"):
        return []
    if request.formula:
        names = (name for variable in request.formula.variables for name in variable.names())
        return [name for name in dict.fromkeys(names) if len(trials.cells(name).numbers) <= 8]
    named = [contrast_column(trials, contrast, "") for contrast in request.contrasts]
    return named or crossed_factors(trials, "", [])


def read_model(
    request: Request, trials: Trials, notes: list[str], implied: Contrast | None = None
) -> Model:
    """`implied` is the contrast that an effect's text names. Rows are left out of `trials`."""
    formula, options, plan = request.formula, request.options, request.plan
    if formula and not request.measure:
        outcome = outcome_of(formula.response, trials, request)
        if request.is_part and outcome.may_be_time and len(names := formula.response.names()) == 1:
            _drop_skipped(trials, names[0])
    else:
        header = request.measure or response_header(trials, _wanted_scale(request))
        conditions = [] if formula else condition_columns(trials, request, header, implied, notes)
        outcome = outcome_of(Node("name", header, text=header), trials, request)
        response = _response(request, trials, header) if outcome.may_be_time else quoted(header)
        if options.rt_limits and request.measures and _is_time(trials, header):
            Rules(options, _counted_by(request, trials)).limit(trials, header)
        if formula:
            formula = Formula.parse(f"{response} ~{formula.text.partition('~')[2]}")
        else:
            groups = filter(None, map(trials.usual, ("subject", "item")))
            numeric = [header] if outcome.is_numeric else []
            trials.drop_missing(numeric, [header, *conditions, *groups])
            formula = maximal(trials, response, conditions, not plan or plan.correlated, notes)
            if plan:
                kind = "correlated" if plan.correlated else "uncorrelated"
                notes.append(f"The random effects are {kind}, as preregistered in {plan.file}.")
    for one in filter(None, (formula, rival_formula(formula, options.compare))):
        _drop_missing(trials, one, outcome.is_numeric)
    notes += [*trials.table.notes, *trials.exclusions]
    contrasts = [implied, *request.contrasts] if implied else request.contrasts
    values = outcome.values(formula.response, trials, notes)
    design = Design.of(formula, values, trials, contrasts)
    scale = outcome.scale(formula.response, values, trials, request, notes)
    name = formula.response.text
    unit = scale or (f"units of {name}" if Scale.of(name).is_known else name)
    subject, item = _roles(design, trials, notes)
    return Model(formula, contrasts, trials, outcome, design, unit, bool(scale), subject, item)


def _response(request: Request, trials: Trials, header: str) -> str:
    """A continuous column as the model takes it: a time is logged, unless the scale is another."""
    is_measure = request.is_part or request.measure or EYE_MEASURE.fullmatch(name_key(header))
    is_time = _drop_skipped(trials, header) if is_measure else False
    if (formula := request.formula) and formula.response.kind != "name":
        own = re.escape(formula.response.names()[0])
        return re.sub(rf"`{own}`|\b{own}\b(?!\()", lambda _: quoted(header), formula.response.text)
    is_time |= header == trials.usual("rt") and not is_in_log_ms(trials.numbers(header))
    logged = is_time and (request.scale is None or Scale.of(request.scale).is_log_time)
    return f"log({quoted(header)})" if logged else quoted(header)


def _drop_skipped(trials: Trials, name: str) -> bool:
    """Whether a measure is a time in ms. Its zeros are then regions that were not fixated."""
    values = trials.numbers(name)
    if (values < 0).any() or not is_in_ms(values[values > 0]):
        return False
    rows = counted(int((values == 0).sum()), "row")
    trials.drop(values == 0, f"Left out as skipped: {rows} in which {trials.header(name)} is 0.")
    return True


def rival_formula(formula: Formula, text: str | None) -> Formula | None:
    """That of --compare, which may leave out the response."""
    if text is None:
        return None
    response, _, terms = str(text).rpartition("~")
    rival = Formula.parse(f"{formula.response.text} ~{terms}", min_groups=0)
    if response.strip() and parse(response) != formula.response:
        raise EvisynthError(
            f"Likelihoods of different responses cannot be compared ({response.strip()} and "
            f"{formula.response.text}).",
            "Start the formula of {option} at its ~.",
            "compare",
        )
    return rival


def _drop_missing(trials: Trials, formula: Formula, numeric_response: bool) -> None:
    numeric = formula.response.names() if numeric_response else []
    for variable in formula.variables:
        if variable.word not in FACTOR_CALLS or variable.kind == "name":
            names = variable.names()
            numeric += [n for n in names if variable.kind != "name" or trials.is_numeric(n)]
    trials.drop_missing(numeric, formula.columns)


def _roles(design: Design, trials: Trials, notes: list[str]) -> tuple[Group | None, Group | None]:
    """Which grouping factor is the subjects, and which the items."""
    plain = {trials.header(g.columns[0]): g for g in design.groups if len(g.columns) == 1}
    roles = {}
    for role in ("subject", "item"):
        named = (
            [trials.usual(role)]
            if role in trials.renamed
            else [h for h in plain if name_key(h) in USUAL[role]]
        )
        if named and named[0] in plain:
            roles[role] = plain.pop(named[0])
    for role, (header, group) in zip(
        [r for r in ("subject", "item") if r not in roles], plain.items(), strict=False
    ):
        if roles and _nested(group, *roles.values()):
            continue  # a lab or a list groups the subjects; it is not their items
        roles[role] = group
        remedy = f"If it is not, say which is with `--column {role}=HEADER`."
        notes.append(Note(f"{header} is taken to be the {role}s.", remedy, kind="assumed"))
    return roles.get("subject"), roles.get("item")


def _nested(outer: Group, inner: Group) -> bool:
    return not varies_within(outer.factor.codes, inner.factor)
