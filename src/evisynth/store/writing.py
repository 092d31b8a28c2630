"""Writing to the store: one transaction and one line of history for each command."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, func, literal, select

from evisynth.core.estimate import Effect, Estimate, Prediction
from evisynth.store import schema
from evisynth.store.connection import begin, check_sound, check_writable, connect
from evisynth.store.engine import wrap
from evisynth.store.reading import AMONG, Reader, exists, no_store

_TABLES = schema.Row.metadata.tables
CHANGES, EFFECTS, ESTIMATES, PREDICTIONS = (
    _TABLES[name] for name in ("changes", "effects", "estimates", "predictions")
)
_CHECK_UP_TO = 16_000_000  # bytes; in a larger file, damage shows when a write meets it
_to_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


@dataclass(frozen=True)
class Writer(Reader):
    """Reads, and holds the lock, so that what it has read stays true until it has written."""

    alchemy: Connection

    def change(self, action: str, effect: int | None, summary: str) -> "Changer":
        """Starts a change to an effect; None stands for the effect that it is going to create."""
        return self._change(action, effect or self.next_id(EFFECTS), summary, None)

    def _change(self, action: str, effect: int, summary: str, reverts: int | None) -> "Changer":
        key, time = self.next_id(CHANGES), datetime.now(UTC).isoformat(timespec="seconds")
        row = {"id": key, "time": time, "action": action, "summary": summary, "reverts": reverts}
        self.alchemy.execute(CHANGES.insert(), row | {"effect_id": effect})
        return Changer(self, key, effect)

    def revert(self, old: int, action: str, summary: str) -> int:
        """Retires what a change added, and brings back what it retired, as new versions."""
        effect = self.alchemy.scalar(select(CHANGES.c.effect_id).where(CHANGES.c.id == old))
        key = self._change(action, effect or 0, summary, old).id
        for table in (EFFECTS, ESTIMATES, PREDICTIONS):
            added = select(table.c.entry).where(table.c.added_in == old)
            current = table.update().where(table.c.removed_in.is_(None), table.c.entry.in_(added))
            self.alchemy.execute(current.values(removed_in=key))
            kept = [c for c in table.c if c.name not in ("id", "added_in", "removed_in")]
            retired = select(literal(key), *kept).where(
                table.c.removed_in == old, table.c.added_in != old
            )
            self.alchemy.execute(table.insert().from_select([table.c.added_in, *kept], retired))
        return key

    def next_id(self, table: Table) -> int:
        return (self.alchemy.scalar(select(func.max(table.c.id))) or 0) + 1

    def insert(self, table: Table, rows: Iterable[tuple[Any, ...]]) -> None:
        """Rows as tuples in the model's order, past SQLAlchemy's costly handling of each value."""
        self.connection.executemany(str(table.insert().compile(self.alchemy)), rows)

    def intern(self, name: str, rows: Iterable[tuple[Any, ...]]) -> dict[tuple[Any, ...], int]:
        """The ids of papers, studies or samples, each stored once. A row starts with its label."""
        wanted = dict.fromkeys(rows)
        labels = _to_json([row[0] for row in wanted])
        query = f"SELECT {', '.join(_TABLES[name].c.keys())} FROM {name} WHERE label {AMONG}"
        ids = {row[1:]: row[0] for row in self._rows(query, labels)}
        new = list(
            enumerate((row for row in wanted if row not in ids), self.next_id(_TABLES[name]))
        )
        self.insert(_TABLES[name], ((key, *row) for key, row in new))
        return ids | {row: key for key, row in new}


@dataclass(frozen=True)
class Changer:
    """The writes of one change to one effect."""

    writer: Writer
    id: int
    effect: int

    def _retire(self, table: Table, entries: Iterable[int]) -> None:
        condition = f"entry {AMONG} AND removed_in IS NULL"
        within = "" if table is EFFECTS else f" AND effect_id = {self.effect}"
        self.writer.connection.execute(
            f"UPDATE {table.name} SET removed_in = ? WHERE {condition}{within}",
            (self.id, _to_json(list(entries))),
        )

    def remove_effect(self) -> None:
        """Its estimates and predictions go out of sight with it, and come back with it."""
        self._retire(EFFECTS, [self.effect])

    def remove_estimates(self, entries: Iterable[int]) -> None:
        self._retire(ESTIMATES, entries)

    def remove_prediction(self, entry: int) -> None:
        self._retire(PREDICTIONS, [entry])

    def put_effect(self, effect: Effect) -> None:
        self._retire(EFFECTS, [self.effect])
        row = asdict(effect) | {"entry": self.effect, "added_in": self.id}
        self.writer.alchemy.execute(EFFECTS.insert(), row)

    def put_prediction(self, prediction: Prediction, entry: int | None = None) -> None:
        """Adds a prediction, or replaces the one with this id."""
        entry = entry or self.writer.next_id(PREDICTIONS)
        self._retire(PREDICTIONS, [entry])
        row = asdict(prediction) | {"entry": entry, "added_in": self.id, "effect_id": self.effect}
        row |= {name: _to_json(row[name]) for name in ("samples", "tuned_on")}
        self.writer.alchemy.execute(PREDICTIONS.insert(), row)

    def add_estimates(self, rows: Sequence[Estimate], origin: str | None = None) -> range:
        """Returns their ids. `origin` names the file that they came from."""
        first = self.writer.next_id(ESTIMATES)
        ids = range(first, first + len(rows))
        self._insert(rows, ((key, origin, key if origin else None) for key in ids))
        return ids

    def replace_estimates(self, rows: Mapping[int, Estimate]) -> None:
        """New versions, which remember the import that the old ones came from."""
        pasts = self.writer.connection.execute(
            "SELECT entry, origin, imported_as FROM estimates "
            f"WHERE effect_id = ? AND removed_in IS NULL AND entry {AMONG}",
            (self.effect, _to_json(list(rows))),
        ).fetchall()
        self._retire(ESTIMATES, rows)
        self._insert([rows[past[0]] for past in pasts], pasts)

    def import_again(
        self, rows: Mapping[int, tuple[Estimate, Estimate]], origin: str | None
    ) -> None:
        """Each entry as its file now has it, and as it is with the edits made here."""
        first = self.writer.next_id(ESTIMATES)
        self._retire(ESTIMATES, rows)
        pasts = [(entry, origin, version) for version, entry in enumerate(rows, first)]
        self._insert([in_file for in_file, _ in rows.values()], pasts)
        self.replace_estimates({key: kept for key, (new, kept) in rows.items() if kept != new})

    def _insert(self, rows: Sequence[Estimate], pasts: Iterable[tuple[Any, ...]]) -> None:
        writer = self.writer
        found = writer.intern("papers", ((row.paper,) for row in rows if row.paper))
        papers = {label: key for (label,), key in found.items()}
        studies = [(row.study, papers.get(row.paper), row.citation) for row in rows]
        samples = [(row.sample, papers.get(row.paper)) for row in rows]
        study_ids = writer.intern("studies", studies)
        sample_ids = writer.intern("samples", (sample for sample in samples if sample[0]))
        table = _TABLES["variance_components"]
        distinct = dict.fromkeys(row.components for row in rows if row.components)
        components = {value: key for key, value in enumerate(distinct, writer.next_id(table))}
        writer.insert(table, ((key, *asdict(value).values()) for value, key in components.items()))
        writer.insert(
            ESTIMATES,
            (
                (
                    *(key, entry, self.id, None, self.effect),
                    *(study_ids[study], sample_ids.get(sample)),
                    components[row.components] if row.components else None,
                    *(origin, version, row.estimate, row.se, row.baseline, row.subjects, row.items),
                    _to_json(row.moderators) if row.moderators else None,
                    _to_json(row.reported) if row.reported else None,
                    *(row.location, row.coding, row.reversed, row.imputed, row.bound),
                    *(row.note, row.excluded),
                )
                for key, (row, study, sample, (entry, origin, version)) in enumerate(
                    zip(rows, studies, samples, pasts, strict=True), writer.next_id(ESTIMATES)
                )
            ),
        )


@contextmanager
def writing(path: Path, create: bool = False) -> Iterator[Writer]:
    """One transaction, which waits for other writers. Any error or crash rolls all of it back."""
    if not create and not exists(path):
        raise no_store(path)
    check_writable(path)
    with connect(path, create) as connection:
        alchemy = wrap(connection)
        begin(connection, path, write=True)
        if path.stat().st_size <= _CHECK_UP_TO:
            check_sound(connection, path)
        yield Writer(connection, path, alchemy)
        connection.execute("COMMIT")
