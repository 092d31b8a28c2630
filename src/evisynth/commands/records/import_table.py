"""Importing a table or a shared collection, for the first time or again."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evisynth.commands.common import sources
from evisynth.commands.common.command import command
from evisynth.commands.common.declaring import listed
from evisynth.commands.records import sharing
from evisynth.commands.records.change_result import Changed
from evisynth.commands.records.figure_options import ConventionOptions
from evisynth.commands.records.import_plan import ImportPlan, refuse_other_scale
from evisynth.commands.records.options import ImportOptions
from evisynth.commands.records.transaction import Db
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection, Effect, Estimate
from evisynth.core.record import EFFECT
from evisynth.core.scale import Scale, scale_name
from evisynth.design.estimates import selected
from evisynth.intake.characteristics import ONLY_LABELS, described
from evisynth.intake.collection_text import checked_collection
from evisynth.intake.mapping import NoEstimatesError
from evisynth.intake.merge import Merge, Stored, plan_merge, settle_dropped, with_known_names
from evisynth.intake.predictions import checked_effect
from evisynth.intake.sharing.conflicts import MAX_LISTED, Conflicts
from evisynth.intake.sharing.identity import Local
from evisynth.intake.sharing.pull import plan_pull
from evisynth.intake.sharing.text import SharedFile, blocks_of, read_shared
from evisynth.intake.tables import column_choices
from evisynth.render.numbers import counted
from evisynth.store.reading import AbsentError, Reader, exists, reading
from evisynth.store.writing import Writer, bulk_writing


@command(ImportOptions)
def import_table(options: ImportOptions) -> Changed:
    if options.append and (options.update or options.take or options.restore):
        raise EvisynthError("--update replaces rows and --append keeps both.", "Give one of them.")
    conflicts, file = Conflicts(listed(options.take)), options.file
    path = Path(file) if isinstance(file, str | os.PathLike) else None
    if options.moderators:
        return _import_moderators(options, path)
    if isinstance(file, Collection):
        shared = SharedFile([blocks_of(checked_collection(file))])
        return _import_collection(options, shared, None, conflicts)
    if path and sources.is_collection_file(path):
        return _import_collection(options, read_shared(path), path, conflicts)
    effect, rows, notes = _table(options)
    with _store(options) as store:
        plan = _table_plan(store, options, effect, rows, sharing.origin_of(path), conflicts)
        conflicts.refuse_open()
        plan = _approved(plan, options, notes, conflicts)
        return plan.outcome(*plan.apply(store)[:2]) if isinstance(store, Writer) else plan.outcome()


def store_collection(collection: Collection, *, db: Db = None) -> Changed:
    """Stores an effect with its estimates and predictions, as one change."""
    return import_table(collection.effect.name, collection, db=db)


@contextmanager
def _store(options: ImportOptions) -> Iterator[Reader | None]:
    """A dry run only reads, and needs no store."""
    path = sources.store_path(options.db)
    if options.dry_run and not exists(path):
        yield None
    else:
        with reading(path) if options.dry_run else bulk_writing(path, create=True) as store:
            yield store


def _approved(
    plan: ImportPlan, options: ImportOptions, notes: Sequence[str], conflicts: Conflicts
) -> ImportPlan:
    if not (options.update or options.take or options.restore or options.dry_run):
        plan.refuse_revising()
    settled = (f"A conflict in {line}." for line in conflicts.settled[:MAX_LISTED])
    return replace(plan, notes=(*notes, *settled))


def _import_collection(
    options: ImportOptions, file: SharedFile, path: Path | None, conflicts: Conflicts
) -> Changed:
    sources.refuse_reading_options(options, "this is a collection")
    if for_all := options.only(ConventionOptions).given():
        raise EvisynthError(
            "A collection is converted already.", "Leave out {option}.", next(iter(for_all))
        )
    scale = file.sides[0][0].record.scale
    if options.scale is not None and scale_name(options.scale) != scale:
        raise EvisynthError(f"The collection is in {scale}.", "Leave out --scale.")
    effect = checked_effect(options.effect, scale, options.contrast)
    rows = [block.record for side in file.sides for block in side if block.kind == "estimate"]
    chosen, others = _split(options, effect, rows)
    wanted = set(map(id, chosen))
    with _store(options) as store:
        found = store.find(effect.name) if store else None
        local = sharing.local_side(store, found[0], path) if store and found else Local()
        if options.append:  # no estimate of the file is recognised
            local = Local({key: past for key, past in local.pasts.items() if key[0] != "estimate"})
        pull = plan_pull(
            file,
            local,
            conflicts,
            lambda block: not others or bool(block and id(block.record) in wanted),
            options.restore,
        )
        sharing.refuse_conflicts(pull, conflicts)
        plan = sharing.import_plan(pull, local, found, effect, sharing.origin_of(path))
        notes = _left_out(others)
        if len(file.sides) > 1:
            notes += ("The file holds git's conflict markers. Export to it, to write the merge.",)
        plan = _approved(plan, options, notes, conflicts)
        if not isinstance(store, Writer):
            return plan.outcome()
        change, ids, added = plan.apply(store)
        if path and not options.append:
            new = (key for key in pull.changes if key[0] == "estimate" and key not in local.pasts)
            added |= dict(zip(new, ids, strict=True)) | ({EFFECT: change.id} if change else {})
            key = store.effect(effect.name)[0]
            local = local if found else sharing.local_side(store, key, path)
            file = replace(file, digest="") if others else file
            sharing.record_pull(store, key, local, pull, file, added)
        return plan.outcome(change, ids)


def _import_moderators(options: ImportOptions, path: Path | None) -> Changed:
    source: Any = options.file
    others = options.given().keys() & {*ConventionOptions.declared, "append", "take", "restore"}
    if others or isinstance(source, Collection) or sources.is_collection_file(source):
        raise EvisynthError(
            "Moderators are added from a table, to the rows that are stored.",
            "Leave out {option}.",
            min(others, default="moderators"),
        )
    choices = ONLY_LABELS | column_choices(options.column)
    read = sources.table_estimates(source, options.changed(column=choices), None, False)
    db = sources.store_path(options.db)
    with reading(db) if options.dry_run else bulk_writing(db) as store:
        key, effect = found = store.effect(options.effect)
        live = store.estimates(key)
        rows, notes = described(live, _split(options, effect, read.estimates)[0])
        changed = {key: row for key, row in rows.items() if row != live[key]}
        merge = Merge(changed=changed, unchanged=[*(rows.keys() - changed.keys())])
        plan = ImportPlan(sharing.origin_of(path), found, effect, live, merge, only_describes=True)
        plan = _approved(plan, options, [*read.notes, *notes], Conflicts())
        return plan.outcome(*plan.apply(store)[:2]) if isinstance(store, Writer) else plan.outcome()


def _table(options: ImportOptions) -> tuple[Effect, Sequence[Estimate], Sequence[str]]:
    scale, db = options.scale, sources.store_path(options.db)
    if scale is None:
        with suppress(AbsentError), reading(db) as store:
            scale = store.effect(options.effect)[1].scale
    for_all = options.only(ConventionOptions).given()
    source: Any = options.file
    try:
        read = sources.table_estimates(source, options, scale and scale_name(scale), **for_all)
    except NoEstimatesError as problem:
        remedy = "If the table only describes studies that are stored, add --moderators."
        raise EvisynthError(problem.note.text, f"{problem.note.remedy} {remedy}") from None
    if scale is None and not Scale.of(read.scale).is_known:
        raise EvisynthError(
            f"There is no effect '{options.effect}' in '{db}', and the file shows no scale.",
            "To create it, name its unit with --scale, such as ms or log-odds.",
        )
    effect = checked_effect(options.effect, read.scale, options.contrast)
    return (
        effect,
        read.estimates,
        read.notes + _left_out(_split(options, effect, read.estimates)[1]),
    )


def _split(
    options: ImportOptions, effect: Effect, rows: Sequence[Estimate]
) -> tuple[list[Estimate], list[Estimate]]:
    """The rows that meet --where, and the others."""
    if not options.where:
        return list(rows), []
    kept = selected(Collection(effect, tuple(rows)), options.where)
    return [rows[i] for i in kept], [rows[i] for i in sorted({*range(len(rows))} - {*kept})]


def _left_out(rows: Sequence[Estimate]) -> tuple[str, ...]:
    labels = one_of((row.study for row in rows), 5)
    return (f"Left out by --where: {counted(len(rows), 'row')} ({labels}).",) if rows else ()


def _table_plan(
    store: Reader | None,
    options: ImportOptions,
    effect: Effect,
    rows: Sequence[Estimate],
    origin: str | None,
    conflicts: Conflicts,
) -> ImportPlan:
    """Stored rows that belong to another part of the table are neither changed nor lost."""
    found = store.find(effect.name) if store else None
    if store is None or found is None:
        return ImportPlan(origin, None, effect, {}, Merge(_split(options, effect, rows)[0]))
    key, old = found
    refuse_other_scale(old, effect.scale)
    live = store.estimates(key)
    rows = with_known_names(rows, live.values())
    chosen, others = _split(options, effect, rows)
    merge = Merge(chosen)
    if not options.append:
        stored = Stored(live, store.imports(key, live), old.scale)
        if others:
            aside = set(plan_merge(others, origin, stored, Conflicts()).unchanged)
            stored = Stored(
                {key: row for key, row in live.items() if key not in aside},
                {key: past for key, past in stored.imports.items() if key not in aside},
                old.scale,
            )
        merge = plan_merge(chosen, origin, stored, conflicts, options.restore)
        lost = {key: stored.imports[key].estimate for key in merge.dropped}
        spared = set(map(id, _split(options, effect, [*rows, *lost.values()])[1]))
        merge = replace(merge, dropped=[key for key, row in lost.items() if id(row) not in spared])
        merge = settle_dropped(merge, stored, conflicts)
    revised = replace(old, contrast=effect.contrast or old.contrast)
    plan = ImportPlan(origin, found, revised, live, merge)
    plan.check_meaning(bool(live.keys() - {*merge.changed, *merge.dropped}))
    return plan
