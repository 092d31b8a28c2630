"""What an import would do, whether of a table or a collection: saying it, and doing it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from evisynth.commands.records.change_result import Changed, RowChange
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Effect, Estimate, Prediction
from evisynth.core.notes import Note
from evisynth.core.record import Key
from evisynth.intake.checks import serious_notes
from evisynth.intake.contrasts import refuse_reversal
from evisynth.intake.merge import Merge
from evisynth.intake.sharing.conflicts import listing
from evisynth.intake.sharing.three_way import differences, fields
from evisynth.render.numbers import counted
from evisynth.store.writing import Changer, Writer


@dataclass(frozen=True)
class ImportPlan:
    origin: str | None  # the file's name
    found: tuple[int, Effect] | None  # the stored effect
    effect: Effect
    stored: Mapping[int, Estimate]
    merge: Merge
    notes: tuple[str, ...] = ()
    only_describes: bool = False  # so that a further moderator is an addition
    predictions: Mapping[Key, tuple[Prediction | None, Prediction | None]] = field(
        default_factory=dict  # before and after
    )

    def check_meaning(self, has_own_rows: bool) -> None:
        """Rows that the file knows nothing of must keep their scale and their sign."""
        old = self.found[1] if self.found else self.effect
        if has_own_rows:
            refuse_other_scale(old, self.effect.scale)
            refuse_reversal(old.contrast, self.effect.contrast)

    def refuse_revising(self) -> None:
        rows = (row for row in self._revised_rows() if not self._only_completes(row.id or 0))
        lines = [*self._revisions(), *(f"{row.study}: {row.detail}" for row in rows)]
        if lines:
            lines += [f"{row.study}: new" for row in self.merge.added]
            raise EvisynthError(
                f"Nothing was imported, because this would change what is stored:{listing(lines)}",
                "Repeat with --update to apply this"
                + ("." if self.only_describes else ", or with --append to add every row as new."),
            )

    def _only_completes(self, key: int) -> bool:
        """With details that follow from the figures, and that format 1 did not keep."""
        old, new = self.stored.get(key), self.merge.changed.get(key)
        if old is None or new is None:
            return False
        if self.only_describes:
            return old.moderators.items() <= new.moderators.items()
        return new == replace(
            old, design=old.design or new.design, subjects=old.subjects or new.subjects
        )

    def _revisions(self) -> Iterator[str]:
        """Of the effect's description and of stored predictions."""
        if self.found and not fields(self.found[1]).items() <= fields(self.effect).items():
            yield f"the effect: {differences(self.found[1], self.effect)}"
        for old, new in self.predictions.values():
            if old:
                yield f"the model '{old.model}': {differences(old, new) if new else 'removed'}"

    def _revised_rows(self) -> Iterator[RowChange]:
        for key, row in self.merge.changed.items():
            if self.only_describes and self._only_completes(key):
                gained = len(row.moderators) - len(self.stored[key].moderators)
                yield RowChange.of(key, "changed", row, f"{counted(gained, 'moderator')} added")
            elif key in self.stored:
                yield RowChange.of(key, "changed", row, differences(self.stored[key], row))
            else:
                yield RowChange.of(key, "added", row, "brought back")
        for key in self.merge.dropped:
            yield RowChange.of(key, "removed", self.stored[key], "no longer in the file")

    def _what(self) -> str:
        merge = self.merge
        back = len(merge.changed.keys() - self.stored.keys())
        counts = {
            "added": len(merge.added) + back,
            "changed": len(merge.changed) - back,
            "removed": len(merge.dropped),
            "unchanged": len(merge.unchanged),
        }
        parts = [f"{counted(n, 'row')} {word}" for word, n in counts.items() if n] or ["no rows"]
        gone = sum(new is None for _, new in self.predictions.values())
        for n, word in ((len(self.predictions) - gone, ""), (gone, " removed")):
            parts += [counted(n, "prediction") + word] if n else []
        source = f"'{self.origin}'" if self.origin else "data"
        effect = f"{'' if self.found else 'the new effect '}'{self.effect.name}'"
        return f"{source} into {effect} ({self.effect.scale}): {', '.join(parts)}."

    def apply(self, store: Writer) -> tuple[Changer | None, range, dict[Key, int]]:
        """The change, if there is any, and the ids of the new estimates and of the predictions."""
        merge, described = self.merge, not self.found or self.found[1] != self.effect
        rows = merge.added or merge.changed or merge.dropped or merge.seen
        if not (rows or self.predictions or described):
            return None, range(0), {}
        key = self.found[0] if self.found else None
        change = store.change("import", key, f"Imported {self._what()}")
        if described:
            change.put_effect(self.effect)
        change.remove_estimates(merge.dropped)
        after = {k: merge.changed.get(k, self.stored.get(k)) for k in (*merge.seen, *merge.changed)}
        change.import_again(merge.seen, after, self.origin)
        ids = change.add_estimates(merge.added, self.origin)
        models = {}
        for name, (_, prediction) in self.predictions.items():
            entry = name[1] if isinstance(name[1], int) else None
            if prediction:
                models[name] = change.put_prediction(prediction, entry)
            elif entry:
                change.remove_prediction(entry)
        return change, ids, models

    def outcome(self, change: Changer | None = None, ids: range | None = None) -> Changed:
        """Without `ids`, that of a dry run."""
        merge = self.merge
        after = {**self.stored, **merge.changed}
        for key in merge.dropped:
            del after[key]
        notes = [*self.notes, *(f"A change to {revision}." for revision in self._revisions())]
        if merge.stays_removed:
            text = f"{counted(len(merge.stays_removed), 'row')} that you removed stayed out."
            notes.append(Note(text, "{option} brings such rows back.", option="restore"))
        notes += serious_notes([*after.values(), *merge.added], self.effect.scale)
        keys = ids or [None] * len(merge.added)
        pairs = zip(keys, merge.added, strict=True)
        added = (RowChange.of(key, "added", row, row.excluded or "") for key, row in pairs)
        summary = f"{'Imported' if change else 'Would import'} {self._what()}"
        if ids is not None and change is None:
            summary = f"Nothing changed: '{self.effect.name}' already holds these rows."
        return Changed(
            effect=self.effect.name,
            summary=summary,
            change=change.id if change else None,
            estimates=(*self._revised_rows(), *added),
            notes=tuple(notes),
        )


def refuse_other_scale(stored: Effect, scale: str) -> None:
    if stored.scale != scale:
        raise EvisynthError(
            f"'{stored.name}' is in {stored.scale}, not {scale}.",
            "Use another effect; or, to convert a table between ms and log-ms, give --unit and "
            "baselines, not --scale.",
        )
