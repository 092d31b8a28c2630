"""Fake data from the model that planning assumes."""

import re
import string
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.plan.amounts import TypedEffect
from evisynth.commands.plan.borrowing import find_lender
from evisynth.commands.plan.gathering import gather
from evisynth.commands.plan.options import SimulateOptions
from evisynth.commands.plan.power import item_sizes, last_look
from evisynth.commands.plan.setting import Setting
from evisynth.commands.plan.simulate_result import Simulation
from evisynth.commands.plan.values import whole_within
from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.scale import LOG_MS, LOG_ODDS, Scale
from evisynth.core.text import as_number
from evisynth.planning.correlation import Correlation
from evisynth.planning.stopping import Stopping
from evisynth.planning.study import MAX_SIZE, Study, Trials
from evisynth.render.files import write_file
from evisynth.render.numbers import number

MAX_ROWS = 2_000_000
_USUAL_BASELINE = 400.0
_LARGEST_LOG_SD = 2.0
_MAX_WORDS = 4  # in a condition's name


@command(SimulateOptions)
def simulate(options: SimulateOptions) -> Simulation:
    """The result's `to_frame()` gives the trials."""
    path = None if options.output is None else Path(options.output)
    lender = find_lender(options, None) if options.source is None else None
    is_categorical = options.outcome in ("binary", "ordinal") or "categories" in options
    is_categorical |= lender is not None and lender.effect.scale == LOG_ODDS
    if (
        options.source is None
        and not is_categorical
        and not (as_number(options.sd) or 0) > _LARGEST_LOG_SD  # a t-test's, in a unit of its own
        and not (options.effect and TypedEffect.parse(options.effect, None).implied_scale)
    ):
        options = options.changed(scale=options.scale or LOG_MS)
    setting, subjects = gather(options.source, options), options.subjects
    study, notes = setting.study, list[str](setting.variability.notes)
    if (subjects := last_look(setting) if subjects is None else subjects) is None:
        subjects, note = setting.usual("subjects")
        notes.append(note)
    subjects = whole_within(subjects, "subjects", 1, MAX_SIZE)
    [count] = item_sizes(
        setting,
        None if options.items is None else whole_within(options.items, "items", 1, MAX_SIZE),
        notes,
    )
    study.check_size(subjects, count)
    if subjects * count > MAX_ROWS:
        raise EvisynthError(f"That is {subjects * count:,} trials. Ask for {MAX_ROWS:,} or fewer.")
    rng = np.random.default_rng(setting.engine.seed)
    trials = study.draw((subjects, count), setting.expected.effect.mean, rng)
    names = _condition_names(setting)
    columns: dict[str, Any] = {"subject": trials.subject + 1}
    if study.has_items:
        columns["item"] = trials.item + 1
    columns["condition"] = np.array(names, dtype=object)[trials.condition]
    if study.layout.factorial:
        levels = np.array([name.split("_") for name in names], dtype=object)
        columns["a"], columns["b"] = levels[trials.condition].T
        notes.append("The columns a and b hold the factors, for a formula with a * b.")
    if setting.stopping:
        columns["look"] = _looks(setting.stopping, study, subjects)[trials.subject]
    columns |= _response(setting, trials, notes)
    if isinstance(study, Correlation):  # a row for each subject
        x, y = columns.pop("response").reshape(-1, 2).T
        del columns["condition"]
        columns = {name: column[::2] for name, column in columns.items()} | {"x": x, "y": y}
    result = Simulation(
        effect=setting.expected.effect.mean,
        conditions=names,
        contrast=setting.pooled.collection.effect.contrast if setting.pooled else None,
        subjects=subjects,
        items=count if study.has_items else None,
        rows=len(columns["subject"]),
        output=path,
        trials=None if path else columns,
        columns=columns,
        assumptions=replace(setting.assumptions(), predicted_range=None),
        notes=tuple(notes),
        provenance=setting.provenance("simulate", options.changed(subjects=subjects)),
    )
    if path:
        write_file(path, f"{result.to_csv()}\n".encode(), overwrite=options.overwrite)
    return result


def _looks(stopping: Stopping, study: Study, subjects: int) -> Ints:
    """Each subject's first look. The lists fill side by side."""
    places = np.concatenate([(np.arange(size) + 0.5) / size for size in study.list_sizes(subjects)])
    arrival = np.argsort(np.argsort(places, kind="stable"))
    sizes = stopping.sizes(subjects, study.subject_step, study.fewest_subjects)
    return np.searchsorted(sizes, arrival, side="right") + 1


def _condition_names(setting: Setting) -> tuple[str, ...]:
    """In alphabetical order, since `fit` takes the first condition minus the second."""
    layout = setting.study.layout
    if layout.factorial:
        return "a1_b1", "a1_b2", "a2_b1", "a2_b2"
    names = list(string.ascii_lowercase[: layout.conditions])
    contrast = setting.pooled and setting.pooled.collection.effect.contrast
    sides = re.split(r"\s+(?:minus|vs\.?|versus|[-−–])\s+", contrast or "", flags=re.IGNORECASE)
    words = [re.findall(r"\w+", side.lower()) for side in sides]
    pairwise = layout.weights[:2] == (1, -1) and not any(layout.weights[2:])
    if pairwise and len(words) == 2 and max(map(len, words)) <= _MAX_WORDS:
        names[:2] = ("_".join([name, *own]) for name, own in zip(names, words, strict=False))
    return tuple(names)


def _response(setting: Setting, trials: Trials, notes: list[str]) -> dict[str, Floats]:
    values, scale = trials.response, Scale.of(setting.scale)
    if not scale.is_time:
        return {"response": values}
    baseline = setting.pooled.baseline if setting.pooled else setting.options.baseline
    if baseline is None:
        baseline = _USUAL_BASELINE
        notes.append(
            Note(
                f"The effect is in {scale.name}, at {number(baseline)} ms.",
                "See --scale and --baseline.",
                kind="assumed",
            )
        )
    if not scale.is_log:
        notes.append("These times are normal, so some may be negative. Fit rt, not log(rt).")
        return {"rt": baseline + values}
    if values.std() > _LARGEST_LOG_SD:
        raise EvisynthError(
            "These SDs are too large for log-ms.", "If they are in ms, add `--scale ms`."
        )
    return {"rt": baseline * np.exp(values)}
