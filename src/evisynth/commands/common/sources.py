"""Where an analysis gets its estimates: the store, a file, a data frame or a collection."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evisynth.commands.common.options import (
    LoadingOptions,
    ReadingOptions,
    Source,
    SourceOptions,
    TableOptions,
    WhereOptions,
)
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection, Effect, Prediction
from evisynth.core.progress import silent_stages
from evisynth.core.scale import scale_name
from evisynth.design.estimates import absent_values, selected, without_values
from evisynth.intake import collection_text
from evisynth.intake.checks import serious_notes
from evisynth.intake.entry import typed_fields
from evisynth.intake.estimates import MAX_ESTIMATES, TableEstimates, read_estimates
from evisynth.intake.headers import HEADER_NAMES
from evisynth.intake.nonsignificant import with_nonsignificant
from evisynth.intake.reading import Reading
from evisynth.intake.tables import Table, TableSource, column_choices, read_table
from evisynth.store.connection import is_store
from evisynth.store.frozen import intact_contents, is_frozen_file
from evisynth.store.reading import exists, reading

DEFAULT_STORE = "evidence.db"
_MANY = 100_000  # rows; fewer are read before a progress bar would show


@dataclass(frozen=True)
class Loaded:
    collection: Collection  # after --where, with excluded rows kept
    notes: tuple[str, ...]
    name: str | None  # what to type for SOURCE; None for data in memory
    ids: tuple[int, ...] = ()  # of the estimates, if they are stored
    lines: Sequence[int] = ()  # or where they are in their table


def store_path(db: str | os.PathLike[str] | None = None) -> Path:
    """`db`, or else $EVISYNTH_DB, or else evidence.db in the working folder."""
    return Path(db or os.environ.get("EVISYNTH_DB") or DEFAULT_STORE).expanduser()


def load(source: Source, options: SourceOptions) -> Loaded:
    """The estimates to analyse, with notes on how they were read and on likely slips."""
    loaded = load_whole(source, options)
    collection, ids, notes = loaded.collection.with_years_apart(), loaded.ids, loaded.notes
    if where := options.where:
        kept = selected(collection, where)
        if gaps := without_values(collection, where):
            labels, columns = (
                one_of(dict.fromkeys(n), 5)
                for n in zip(*((r.study, c) for r, c in gaps), strict=True)
            )
            notes += (f"The filter also leaves out {labels}, for having no value in {columns}.",)
        if (
            loaded.name
            and not is_frozen_file(source)
            and (absent := absent_values(collection, where))
        ):
            notes += (f"The filter names {one_of(absent)}, which no estimate has.",)
        collection = Collection(
            collection.effect,
            tuple(collection.estimates[i] for i in kept),
            tuple(_tuned_on_whole_samples(p, collection) for p in collection.predictions),
        )
        ids = ids and tuple(ids[i] for i in kept)
    slips = serious_notes(collection.estimates, collection.effect.scale)
    collection, imputed = with_nonsignificant(collection)
    return Loaded(collection, (*notes, *slips, *imputed), loaded.name, ids)


def _tuned_on_whole_samples(prediction: Prediction, collection: Collection) -> Prediction:
    """So that a study's sample-mates stay marked when --where leaves the study itself out."""
    mates = (row.study for row in collection.with_samples_of(prediction.tuned_on))
    return replace(prediction, tuned_on=tuple(dict.fromkeys([*prediction.tuned_on, *mates])))


def load_whole(source: Source, options: LoadingOptions, needs_estimates: bool = True) -> Loaded:
    """Every row, unchecked."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    scale = None if options.scale is None else scale_name(options.scale)
    ids: tuple[int, ...] = ()
    if isinstance(source, Collection):
        collection = source
        _check_numbers(source)
    elif stored := stored_name(source, options.db):
        refuse_reading_options(options, f"'{stored}' is a stored effect")
        with reading(store_path(options.db)) as store:
            collection, ids = store.collection_and_ids(stored)
    elif is_frozen_file(source):
        refuse_reading_options(options, f"'{name}' is a frozen analysis")
        collection = collection_text.checked_collection(
            intact_contents(Path(str(name))).collection()
        )
    elif is_collection_file(source):
        refuse_reading_options(options, f"'{name}' is a collection")
        collection = collection_text.read_collection(Path(str(name)))
    else:
        read = table_estimates(source, options, scale, needs_estimates)
        effect = Effect(Path(name).stem if name else "data", read.scale)
        return Loaded(Collection(effect, read.estimates), read.notes, name, lines=read.lines)
    if scale not in (None, collection.effect.scale):
        raise EvisynthError(
            f"'{collection.effect.name}' is in {collection.effect.scale}, not {scale}. "
            "Leave out --scale, which only names the unit of a table."
        )
    return Loaded(collection, (), name, ids)


def _check_numbers(collection: Collection) -> None:
    for row in collection.estimates:
        is_kept_aside = row.is_incomplete and row.excluded
        if not (is_kept_aside or (abs(row.estimate) < math.inf and 0 < row.se < math.inf)):
            raise EvisynthError(
                f"'{row.study}' has the estimate {row.estimate} with SE {row.se}. "
                "Both must be finite, and the SE above 0."
            )


def stored_name(source: Source, db: str | os.PathLike[str] | None) -> str | None:
    """The stored effect that SOURCE names, which comes before any file of that name."""
    if not isinstance(source, str):
        return None
    path = store_path(db)
    is_file = os.path.exists(source) and not os.path.isdir(source)  # noqa: PTH110, PTH112 (never raise)
    if is_file and (not exists(path) or not is_store(path)):
        return None
    if not exists(path):
        raise EvisynthError(
            f"'{source}' is not a file, and there is no store at '{path}' to hold such an effect. "
            "Check the path, name the store with --db, or try `evisynth demo`."
        )
    try:
        with reading(path) as store:
            found, effects = store.find(source), store.effects().values()
    except EvisynthError:
        if is_file and Path(source).suffix:  # a table needs no store
            return None
        raise
    if found is None and not is_file:
        raise EvisynthError(
            f"'{source}' is neither a file nor an effect in '{path}'. "
            f"Stored effects: {one_of((effect.name for effect in effects), 30)}."
        )
    return found[1].name if found else None


def is_collection_file(source: object) -> bool:
    named = isinstance(source, str | os.PathLike)
    return named and Path(str(source)).suffix.lower() == collection_text.SUFFIX


def refuse_reading_options(options: ReadingOptions, because: str) -> None:
    if given := sorted(options.only(TableOptions).given()):
        raise EvisynthError(f"--{given[0]} is for reading a table, and {because}. Leave it out.")


def open_table(
    source: TableSource, names: Iterable[str], options: ReadingOptions, **more: Any
) -> Table:
    """`read_table` under the usual options."""
    if isinstance(source, str | os.PathLike) and Path(source).is_file() and is_store(Path(source)):
        raise EvisynthError(f"'{source}' is a store, not a table. Give it with --db.")
    return read_table(
        source,
        [*names, *filter(None, column_choices(options.column).values())],
        encoding=options.encoding,
        sheet=options.sheet,
        decimal=options.decimal,
        **more,
    )


def table_estimates(
    source: TableSource,
    options: TableOptions,
    scale: str | None,
    needs_estimates: bool = True,
    **for_all: Any,
) -> TableEstimates:
    """All of a table's rows. Only those that meet --where are refused for a fault."""
    if is_frozen_file(source):
        raise EvisynthError(
            f"'{source}' is a frozen analysis, not a table.",
            "`evisynth export` writes its evidence as a collection, which can be imported.",
        )
    table = open_table(source, HEADER_NAMES, options, max_rows=MAX_ESTIMATES)
    where = options.only(WhereOptions).where
    choices = column_choices(options.column)
    reading = Reading(table, choices, scale, typed_fields(for_all), where, needs_estimates)
    ratios = None if options.ratios is None else options.ratios == "yes"
    with (options.progress if len(table) > _MANY else silent_stages)("Reading rows") as progress:
        read = read_estimates(reading, options.analysis, ratios, progress)
        progress(len(table), len(table))
    return read
