"""Leaving out inattentive participants, wrong answers and extreme times, counted by condition."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evisynth.commands.fit.raw_options import RawOptions
from evisynth.commands.fit.sources import by_region, trial_codes
from evisynth.commands.fit.tidy_result import Exclusion
from evisynth.commands.fit.trials import Trials
from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.design.cells import first_rows
from evisynth.design.variables import Factor
from evisynth.design.where import Mask
from evisynth.intake.cells import is_unreported, name_key
from evisynth.intake.platforms.opening import platform_of
from evisynth.intake.trial_columns import SCORES
from evisynth.render.numbers import counted

PRACTICE = re.compile(r"(?<![a-z])prac(?!tical)|practi[cs]e|warm.?up", re.IGNORECASE)
NO_TEST = re.compile(rf"{PRACTICE.pattern}|(?<![a-z])filler(?!.?gap)", re.IGNORECASE)
_MAX_LISTED = 16  # conditions in a sentence


def named_like(trials: Trials, pattern: re.Pattern[str], headers: Sequence[str | None]) -> Mask:
    """The rows in which any of these columns matches."""
    found = np.zeros(len(trials), dtype=bool)
    for column in (trials.table.columns[header] for header in headers if header):
        matches = np.array([bool(pattern.search(text)) for text in column.texts])
        found |= matches[column.codes[trials.rows]]
    return found


def scores(trials: Trials) -> Floats:
    """1 or 0 for each row, and NaN where nothing was asked."""
    if (header := trials.usual("correct")) is None:
        raise EvisynthError(
            "No column says which answers were correct.",
            "Name it with `--column correct=HEADER`, or that of a platform's right answers with "
            "`--column answer=HEADER`.",
        )
    cells = trials.cells(header)
    codes, values = cells.codes[trials.rows], np.full(len(cells.numbers), np.nan)
    for i in np.unique(codes).tolist():
        text = cells.text(i)
        if (score := SCORES.get(text.casefold())) is None and text and not is_unreported(text):
            raise EvisynthError(
                f"{trials.table.name}, {trials.place(int(np.argmax(codes == i)))}: {header} is "
                f"'{text[:40]}', where 1, 0, TRUE or FALSE would say if the answer was correct.",
                "Name another column with `--column correct=HEADER`.",
            )
        values[i] = float(score or "nan")
    return values[codes]


def mean_by(codes: Ints, values: Floats, weights: Floats) -> Floats:
    """NaN for a code that has no value."""
    known = np.isfinite(values) * weights
    with np.errstate(invalid="ignore"):
        return np.bincount(codes, np.nan_to_num(values) * known) / np.bincount(codes, known)


def trial_weights(trials: Trials) -> Floats:
    """So that a long sentence counts as much as a short one."""
    codes = trial_codes(trials)
    return 1 / np.bincount(codes)[codes]


def people(trials: Trials, labels: str | None) -> Ints:
    """Subject 1 of another file or study is another person, unless the user says otherwise.

    A platform's experiments share a session, and so do those that stand beside their fillers.
    """
    headers = [trials.usual("subject") or trials.header("subject", "--column")]
    if labels != "shared":
        headers += ["file"] if len(trials.files) > 1 and "file" in trials.table.columns else []
        header = None if platform_of(trials.table) else trials.usual("experiment")
        names = trials.table.columns[header].texts if header else []
        if header and name_key(header) != "file" and not any(map(NO_TEST.search, names)):
            headers.append(header)
    return trials.combined(headers)


def accuracies(trials: Trials, labels: str | None) -> Floats:
    """For each row, its participant's share of correct trials, with fillers and no practice."""
    codes = people(trials, labels)
    headers = [*map(trials.usual, ("experiment", "condition")), *trials.named(("label",))]
    weights = trial_weights(trials) * ~named_like(trials, PRACTICE, headers)
    return mean_by(codes, scores(trials), weights)[codes]


def conditions_of(trials: Trials, headers: Sequence[str] = ()) -> Factor:
    """Condition a of one experiment is not that of another."""
    experiment = trials.usual("experiment")
    if experiment and (experiment == "file" or len(trials.factor(experiment).levels) == 1):
        experiment = None
    own = headers or [*filter(None, [trials.usual("condition")])]
    factors = [trials.factor(header) for header in (experiment, *own) if header]
    codes = trials.combined([experiment, *own])
    first = first_rows(codes).tolist()
    unnamed = "no condition" if factors else "all"
    names = [" ".join(f.levels[f.codes[i]] for f in factors).strip() or unnamed for i in first]
    order = sorted(range(len(first)), key=lambda n: [f.codes[first[n]] for f in factors])
    levels = {name: n for n, name in enumerate(dict.fromkeys(names[n] for n in order))}
    return Factor(np.array([levels[name] for name in names])[codes], tuple(levels))


@dataclass
class Rules:
    """What the options leave out. `found` collects what each rule did."""

    options: RawOptions
    conditions: Sequence[str] = ()  # the columns to count by, if not the usual one
    found: list[Exclusion] = field(default_factory=list)

    def __post_init__(self) -> None:
        share, limits = self.options.min_accuracy, self.options.rt_limits
        if share is not None and not 0 <= share <= 100:
            raise EvisynthError(f"{share} is no accuracy.", "Give {option} 0.8.", "min_accuracy")
        if limits is not None and not (len(limits) == 2 and 0 <= limits[0] < limits[1]):
            text = f"The limits {limits} are not a lower and a higher time."
            raise EvisynthError(text, "Write them like `--rt-limits 100 5000`.", "rt_limits")

    @property
    def threshold(self) -> float:
        share = self.options.min_accuracy or 0
        return share / 100 if share > 1 else share

    def usual_time(self, trials: Trials) -> str | None:
        if self.options.rt_limits is None:
            return None
        return trials.usual("rt") or trials.header("rt", "--rt-limits")

    def selected(self, trials: Trials, words: str | None, time: str | None) -> Trials:
        """The rows of --where. Accuracy and limits are judged before, on every single word."""
        self.weak = self.outside = np.zeros(len(trials), dtype=bool)
        if self.threshold:
            shares = accuracies(trials, self.options.labels)
            if np.isnan(shares).all():
                raise EvisynthError("No answer is scored.", "Leave out {option}.", "min_accuracy")
            self.weak = shares < self.threshold - 1e-9
        self.time = time
        self.outside = self._outside(trials, time) if time else self.outside
        if words in ("mean", "sum"):
            trials, rows = by_region(trials, words)
            self.weak, self.outside = (np.bincount(rows, m) > 0 for m in (self.weak, self.outside))
        trials.select(self.options.where or ())
        return trials

    def apply(self, trials: Trials) -> None:
        """In this order, and each among what the one before has left."""
        if self.threshold:
            weak, subjects = self.weak[trials.rows], people(trials, self.options.labels)
            everyone = counted(int(subjects.max()) + 1, "participant")
            reason = (
                f"for an accuracy below {100 * self.threshold:.4g}%: "
                f"{len(np.unique(subjects[weak]))} of {everyone}, with"
            )
            self._drop(trials, weak, "accuracy", reason)
        if self.options.correct_only:
            self._drop(trials, scores(trials) == 0, "wrong answer", "for a wrong answer:")
        if self.time:
            self._drop_times(trials, self.outside[trials.rows], self.time)

    def limit(self, trials: Trials, time: str) -> None:
        """For one of several measures."""
        self._drop_times(trials, self._outside(trials, time), time)

    def _outside(self, trials: Trials, time: str) -> Mask:
        low, high = self.options.rt_limits or (-np.inf, np.inf)
        cells = trials.cells(time)
        found = np.isfinite(cells.numbers) & ((cells.numbers < low) | (cells.numbers > high))
        return np.asarray(found[cells.codes[trials.rows]])

    def _drop_times(self, trials: Trials, outside: Mask, time: str) -> None:
        if limits := self.options.rt_limits:
            reason = f"for {time} outside {limits[0]:g} to {limits[1]:g} ms:"
            self._drop(trials, outside, "limits", reason, "time")

    def _drop(
        self, trials: Trials, rows: Mask, rule: str, reason: str, unit: str = "trial"
    ) -> None:
        """A rule that finds nothing is recorded too, since a paper reports it."""
        conditions = conditions_of(trials, self.conditions)
        units = trial_codes(trials) if unit == "trial" else np.arange(len(trials))
        lost = np.flatnonzero(rows)[first_rows(units[rows])]
        counts = np.bincount(conditions.codes[lost], minlength=len(conditions.levels))
        by_condition = dict(zip(conditions.levels, counts.tolist(), strict=True))
        total = int(units.max()) + 1
        text = f"Left out {reason} {len(lost):,} of {counted(total, unit)}"
        if len(lost) and 1 < len(counts) <= _MAX_LISTED:
            text += f" ({', '.join(f'{name}: {n:,}' for name, n in by_condition.items())})"
        if rows.all():
            raise EvisynthError(f"{text}. Nothing is left.", "Check the rule and its unit.")
        self.found.append(Exclusion(rule, unit, len(lost), total, by_condition, f"{text}."))
        trials.rows = trials.rows[~rows]
        trials.exclusions.append(f"{text}.")
