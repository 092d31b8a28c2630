"""Writing an effect's estimates to a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evisynth.commands.common.command import command
from evisynth.commands.common.sources import load_whole, store_path, stored_name
from evisynth.commands.records import sharing
from evisynth.commands.records.change_result import Exported
from evisynth.commands.records.options import ExportOptions
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection
from evisynth.core.notes import Note
from evisynth.core.record import EFFECT, Key
from evisynth.design.estimates import selected
from evisynth.intake import exports
from evisynth.intake.checks import serious_notes
from evisynth.intake.sharing.text import blocks_of, shared_text
from evisynth.render.files import check_path, write_file
from evisynth.render.numbers import counted
from evisynth.store.connection import is_writable
from evisynth.store.reading import reading
from evisynth.store.writing import bulk_writing

_ENDINGS = {"csv": ".csv", "xlsx": ".xlsx", "metafor": ".csv", "toml": ".toml"}


@command(ExportOptions)
def export(options: ExportOptions) -> Exported:
    """Without `output`, the result's `content` holds the export."""
    path = None if options.output is None else Path(options.output)
    format = _format(options.format, path)
    if path:
        check_path(path, (), [options.source])
    loaded = load_whole(options.source, options)
    whole, notes = loaded.collection, list(loaded.notes)
    collection = _part(whole.with_years_apart() if format == "metafor" else whole, options)[0]
    rows = collection.included if format == "metafor" else collection.estimates
    if left_out := len(collection.estimates) - len(rows):
        notes.append(f"Left out: {counted(left_out, 'excluded row')}.")
    scale = collection.effect.scale
    notes += serious_notes(collection.estimates, scale)
    if format == "toml" and (name := stored_name(options.source, options.db)):
        text = _shared(name, path, options, notes)
    else:
        if format == "toml":
            text = shared_text(blocks_of(collection))
        elif format == "metafor":
            text = exports.csv_text(exports.metafor_table(rows), missing="NA")
        else:
            text = exports.csv_text(exports.full_table(rows, scale)) if format == "csv" else ""
        if path:
            # Excel takes a CSV file for UTF-8 only if it starts with the byte order mark.
            content = text.encode("utf-8-sig" if format == "csv" else "utf-8")
            if format == "xlsx":
                content = exports.workbook_bytes(exports.full_table(rows, scale))
            subject = f"the export of '{collection.effect.name}'"
            write_file(path, content, overwrite=options.overwrite, subject=subject)
    return Exported(
        effect=collection.effect.name,
        format=format,
        rows=len(rows),
        path=None if path is None else str(path),
        content=None if path else text,
        notes=tuple(notes),
    )


def _part(whole: Collection, options: ExportOptions) -> tuple[Collection, list[int]]:
    """The rows that meet --where, and their positions."""
    kept = selected(whole, options.where)
    part = replace(whole, estimates=tuple(whole.estimates[i] for i in kept))
    if len(kept) == len(whole.estimates):
        return part, kept
    # A study's sample-mates stay marked as tuned on, though the study itself is left out.
    mates = {
        label: [label, *(row.study for row in whole.with_samples_of([label]))]
        for prediction in whole.predictions
        for label in prediction.tuned_on
    }
    marked = (replace(p, tuned_on=p.relabelled(mates).tuned_on) for p in whole.predictions)
    return replace(part, predictions=tuple(marked)), kept


def _shared(name: str, path: Path | None, options: ExportOptions, notes: list[str]) -> str:
    """Read again under the lock, so that the file and its recorded base are the same."""
    db = store_path(options.db)
    with bulk_writing(db) if path and is_writable(db) else reading(db) as store:
        key, (whole, ids) = store.effect(name)[0], store.collection_and_ids(name)
        part, kept = _part(whole, options)
        keys: list[Key] = [EFFECT, *(("estimate", ids[i]) for i in kept)]
        keys += [("prediction", n) for n in store.predictions(key)]
        records: list[Any] = [part.effect, *part.estimates, *part.predictions]
        text = sharing.export(
            store, key, dict(zip(keys, records, strict=True)), path, options.overwrite
        )
    if not (path and is_writable(db)):
        remedy = "To share a file, write it with {option} from a writable store."
        notes.append(Note("No base was recorded for a later merge.", remedy, option="output"))
    return text


def _format(format: str | None, path: Path | None) -> str:
    ending = ".csv" if path is None else path.suffix.lower()
    format = (format or ending[1:]).lower()
    if format not in _ENDINGS:
        raise EvisynthError(
            f"'{format}' is no export format.",
            "End the file's name in .csv, .xlsx or .toml, or choose --format from "
            f"{one_of(_ENDINGS)}.",
        )
    if ending != _ENDINGS[format] and (path is not None or format == "xlsx"):
        raise EvisynthError(f"--format {format} needs an --output that ends in {_ENDINGS[format]}.")
    return format
