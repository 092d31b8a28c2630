"""Writing to the store: one transaction and one line of history for each command.

Commands write through the models (session.py). An import hands its columns straight to SQLite, by
the same names: loading SQLModel takes longer than all the rest of importing 1,000 rows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evisynth.core.components import VarianceComponents
from evisynth.core.estimate import Effect, Estimate, Prediction
from evisynth.store.columns import Columns, columns_of, fetched, to_json
from evisynth.store.connection import check_sound, check_writable, connect
from evisynth.store.migrate import begin
from evisynth.store.reading import AMONG, Reader, exists, no_store

_OWN = f"effect_id = ? AND entry {AMONG}"
_LIVE = f"SELECT * FROM estimates WHERE {_OWN} AND removed_in IS NULL"
_LAST = f"SELECT *, max(id) AS last FROM estimates WHERE {_OWN} GROUP BY entry"
_CHECK_UP_TO = 16_000_000  # bytes; in a larger file, damage shows when a write meets it


@dataclass(frozen=True)
class Writer(Reader):
    """Reads, and holds the lock, so that what it has read stays true until it has written."""

    def change(
        self, action: str, effect: int | None, summary: str, reverts: int | None = None
    ) -> "Changer":
        """Starts a change to an effect; None stands for the effect that it is going to create."""
        effect = effect or self.next_id("effects")
        time = datetime.now(UTC).isoformat(timespec="seconds")
        key = self.add(
            "changes", time=time, action=action, effect_id=effect, summary=summary, reverts=reverts
        )
        return Changer(self, key, effect)

    def next_id(self, table: str) -> int:
        return (self._rows(f"SELECT max(id) FROM {table}").fetchone()[0] or 0) + 1

    def insert(self, table: str, columns: Columns) -> None:
        known = fetched(self._rows(f"SELECT * FROM {table} LIMIT 0"))
        # sqlite3 looks for an adapter at every None, so empty columns are left out.
        names = [name for name in known if columns[name].count(None) < len(columns[name])]
        self.connection.executemany(
            f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' for _ in names)})",
            zip(*(columns[name] for name in names), strict=True),
        )

    def add_all(self, table: str, columns: Columns) -> range:
        """Returns the new rows' ids."""
        first = self.next_id(table)
        ids = range(first, first + len(next(iter(columns.values()))))
        if ids:
            self.insert(table, columns | {"id": list(ids)})
        return ids

    def add(self, table: str, /, **row: Any) -> int:
        return self.add_all(table, {name: [value] for name, value in row.items()})[0]

    def intern(self, table: str, **columns: Sequence[Any]) -> list[int | None]:
        """The id of each row's paper, study or sample, which is stored once. No label, no id."""
        if not any(columns["label"]):
            return [None] * len(columns["label"])
        rows = list(zip(*columns.values(), strict=True))
        wanted = dict.fromkeys(r for r, label in zip(rows, columns["label"], strict=True) if label)
        query = f"SELECT * FROM {table} WHERE label {AMONG}"
        found = fetched(self._rows(query, to_json([label for label, *_ in wanted])))
        ids = dict(
            zip(zip(*(found[name] for name in columns), strict=True), found["id"], strict=True)
        )
        if new := [row for row in wanted if row not in ids]:
            added = self.add_all(table, dict(zip(columns, zip(*new, strict=True), strict=True)))
            ids.update(zip(new, added, strict=True))
        return list(map(ids.get, rows))


@dataclass(frozen=True)
class Changer:
    """The writes of one change to one effect."""

    writer: Writer
    id: int
    effect: int

    def retire(self, table: str, entries: Iterable[int]) -> None:
        within = "" if table == "effects" else f" AND effect_id = {self.effect}"
        self.writer.connection.execute(
            f"UPDATE {table} SET removed_in = ? WHERE entry {AMONG} AND removed_in IS NULL{within}",
            (self.id, to_json(list(entries))),
        )

    def remove_effect(self) -> None:
        """Its estimates and predictions go out of sight with it, and come back with it."""
        self.retire("effects", [self.effect])

    def remove_estimates(self, entries: Iterable[int]) -> None:
        self.retire("estimates", entries)

    def remove_prediction(self, entry: int) -> None:
        self.retire("predictions", [entry])

    def _put(self, table: str, value: object, entry: int) -> int:
        self.retire(table, [entry])
        fields = columns_of(type(value), [value])
        self.writer.add_all(table, fields | self._placed(1) | {"entry": [entry]})
        return entry

    def _placed(self, count: int) -> Columns:
        place = {"added_in": self.id, "removed_in": None, "effect_id": self.effect}
        return {name: [value] * count for name, value in place.items()}

    def put_effect(self, effect: Effect) -> None:
        self._put("effects", effect, self.effect)

    def put_prediction(self, prediction: Prediction, entry: int | None = None) -> int:
        """Adds a prediction, or replaces the one with this id."""
        return self._put("predictions", prediction, entry or self.writer.next_id("predictions"))

    def add_estimates(self, rows: Sequence[Estimate], origin: str | None = None) -> range:
        """Returns their ids. `origin` names the file that they came from."""
        ids = self._next_ids(len(rows))
        self._insert(rows, self._imported(ids, origin))
        return ids

    def replace_estimates(self, rows: Mapping[int, Estimate]) -> None:
        """New versions, which remember the import that the old ones came from."""
        old = fetched(self.writer.connection.execute(_LIVE, (self.effect, to_json(list(rows)))))
        if len(old["id"]) < len(rows):  # some are brought back
            old = fetched(self.writer.connection.execute(_LAST, (self.effect, to_json(list(rows)))))
        self.retire("estimates", rows)
        past = {name: old[name] for name in ("entry", "origin", "imported_as")}
        self._insert([rows[entry] for entry in old["entry"]], past)

    def import_again(
        self,
        seen: Mapping[int, Estimate | None],
        after: Mapping[int, Estimate | None],
        origin: str | None,
    ) -> None:
        """Entries as their table now has them, and as they are to be. None is absent."""
        in_table = {key: row for key, row in seen.items() if row}
        lost = {key: row for key, row in after.items() if row and seen.get(key, row) is None}
        self.retire("estimates", seen)
        self._insert([*in_table.values()], self._imported([*in_table], origin))
        self._insert([*lost.values()], self._imported([*lost], None))
        stored = in_table | lost
        self.replace_estimates({k: row for k, row in after.items() if row and row != stored.get(k)})
        self.remove_estimates(key for key, row in after.items() if row is None)

    def _next_ids(self, count: int) -> range:
        first = self.writer.next_id("estimates")
        return range(first, first + count)

    def _imported(self, entries: Sequence[int], origin: str | None) -> Columns:
        origins = [origin] * len(entries)
        versions: Sequence[object] = list(self._next_ids(len(entries))) if origin else origins
        return {"entry": list(entries), "origin": origins, "imported_as": versions}

    def _insert(self, rows: Sequence[Estimate], past: Columns) -> None:
        if not rows:
            return
        writer, fields = self.writer, columns_of(Estimate, rows)
        papers = writer.intern("papers", label=fields["paper"])
        distinct = list(filter(None, dict.fromkeys(fields["components"])))
        ids = writer.add_all("variance_components", columns_of(VarianceComponents, distinct))
        links: Columns = {
            "study_id": writer.intern(
                "studies", label=fields["study"], paper_id=papers, citation=fields["citation"]
            ),
            "sample_id": writer.intern("samples", label=fields["sample"], paper_id=papers),
            "components_id": list(
                map(dict(zip(distinct, ids, strict=True)).get, fields["components"])
            ),
        }
        writer.add_all("estimates", fields | past | links | self._placed(len(rows)))


@contextmanager
def bulk_writing(path: Path, create: bool = False) -> Iterator[Writer]:
    """One transaction, which waits for other writers. Any error or crash rolls all of it back."""
    if not create and not exists(path):
        raise no_store(path)
    check_writable(path)
    with connect(path, create) as connection:
        begin(connection, path, write=True)
        if path.stat().st_size <= _CHECK_UP_TO:
            check_sound(connection, path)
        yield Writer(connection, path)
        connection.execute("COMMIT")
