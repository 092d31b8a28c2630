"""What `fit` can take for granted in a platform's results, raw or as `trials` wrote them."""

from dataclasses import replace

from evisynth.commands.fit.excluding import NO_TEST, named_like
from evisynth.commands.fit.outcomes import named_outcome
from evisynth.commands.fit.request import Request
from evisynth.commands.fit.sources import names_in
from evisynth.commands.fit.trials import Trials
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.core.scale import Scale
from evisynth.design.where import parse_where
from evisynth.intake.cells import name_key
from evisynth.intake.platforms.stacking import Stacked
from evisynth.render.numbers import counted


def mentioned(request: Request, trials: Trials) -> set[str]:
    """The columns that the options name."""
    options = request.options
    names = [*names_in(options.by), *(request.formula.columns if request.formula else ())]
    names += [c.column for clause in parse_where(options.where) for one in clause for c in one]
    aliases = trials.table.aliases if isinstance(trials.table, Stacked) else {}
    return {name_key(aliases.get(name, name)) for name in names}


def default_words(request: Request, trials: Trials) -> str:
    """The words of one region are not further trials."""
    has_regions = trials.table.columns.keys() >= {"position", "region", "rt"}
    by_word = mentioned(request, trials) & {"position", "word"}
    return "mean" if has_regions and not by_word else "each"


def with_default_response(request: Request, trials: Trials) -> Trials:
    """Where there are no words and no right answers, the response is what was measured."""
    columns, options = trials.table.columns, request.options
    is_named = request.formula or request.measures or trials.renamed.keys() & {"rt", "response"}
    if not is_named and named_outcome(options) == "binary" and {"region", "correct"} <= {*columns}:
        return replace(trials, renamed={**trials.renamed, "response": "correct"})
    is_timed = "region" in columns or "correct" in columns or Scale.of(request.scale).is_time
    if is_named or is_timed or "response" not in columns or "rt" not in columns:
        return trials
    renamed, remedy = trials.renamed, "For those, add `--column response=response`."
    text = "The times are fitted, and not the responses."
    if len(trials.factor("response").levels) > 1 and (
        trials.is_numeric("response") or named_outcome(options)
    ):
        renamed, remedy = {**renamed, "response": "response"}, "For those, add `--column rt=rt`."
        text = "The responses are fitted, and not their times."
    notes = (*trials.table.notes, Note(text, remedy, kind="assumed"))
    return replace(trials, table=replace(trials.table, notes=notes), renamed=renamed)


def drop_other_experiments(request: Request, trials: Trials) -> None:
    """Item 1 in condition a of the fillers, or of another experiment, is another sentence."""
    headers = trials.named(("experiment", "label"))
    if not (rows := named_like(trials, NO_TEST, headers)).all():
        trials.drop(rows, f"Left out as practice or fillers: {counted(int(rows.sum()), 'row')}.")
    is_open = "experiment" in headers and not mentioned(request, trials) & {"experiment", "none"}
    if is_open and len(names := [*filter(None, trials.factor("experiment").levels)]) > 1:
        raise EvisynthError(
            f"These results hold the experiments {one_of(names)}.",
            f"Choose one with `--where experiment={names[0]}`, or fit each with `--by experiment`.",
        )
