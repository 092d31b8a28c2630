"""Random histories of two and three people, against an oracle that knows each row's identity."""

import copy
import importlib
import itertools
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing, nullcontext
from functools import cache
from pathlib import Path

import pytest

import evisynth
from evisynth import Effect, Estimate, EvisynthError, Prediction
from evisynth.commands.records import sharing
from evisynth.intake.sharing import text
from evisynth.store.migrate import EMPTY_STORE
from evisynth.store.writing import Writer

HISTORIES = int(os.environ.get("EVISYNTH_HISTORIES", "100"))
FILE = Path("shared.toml")


def three_way(base, ours, theirs, side):
    """States are {identity: {field: value}}. Returns the merge, and whether it met a conflict."""
    clashes = []

    def pick(old, mine, other):
        if mine == other or other == old:
            return mine
        if mine == old:
            return other
        if isinstance(mine, dict) and isinstance(other, dict):
            picked = {k: pick(old.get(k), mine.get(k), other.get(k)) for k in mine | other}
            return {k: value for k, value in picked.items() if value is not None}
        clashes.append(True)
        return mine if side == "ours" else other

    return copy.deepcopy(pick(base, ours, theirs)), bool(clashes)


def record(row):
    if "model" in row:
        return Prediction(row["model"], "ms", -1, row["upper"], citation=row.get("citation"))
    own = {name: value for name, value in row.items() if name != "age"}
    return Estimate(**own, moderators={"task": "look"} | {k: row[k] for k in {"age"} & {*row}})


class Person:
    """A real store, kept in memory for speed, beside the oracle's idea of it."""

    def __init__(self, empty):
        self.store = Writer(sqlite3.connect(":memory:", autocommit=True), Path("evidence.db"))
        self.store.connection.deserialize(empty)
        self.state, self.base, self.seen = {}, {}, []

    def clone(self):
        other = Person(self.store.connection.serialize())
        other.state, other.base, other.seen = copy.deepcopy((self.state, self.base, self.seen))
        return other

    def records(self):
        pasts = self.store.pasts(1)
        return {key: past.versions[-1] for key, past in pasts.items() if not past.removed}

    def check(self):
        stored = [row for row in self.records().values() if not isinstance(row, Effect)]
        expected = list(map(record, self.state.values()))
        assert len(stored) == len(expected)
        assert all(row in stored for row in expected)

    def put(self, identity, row):
        old, change = self.state.pop(identity, None), self.store.change("edit", 1, "")
        entry = old and next(k[1] for k, r in self.records().items() if r == record(old))
        if row is None:
            change.retire("predictions" if "model" in old else "estimates", [entry])
            return
        self.state[identity] = row
        if "model" in row:
            change.put_prediction(record(row), entry)
        elif old:
            change.replace_estimates({entry: record(row)})
        else:
            change.add_estimates([record(row)])

    def edit(self, rng, numbers):
        n, step = next(numbers), rng.random()
        if step < 0.2 or not self.state:
            estimate = {"study": f"Study {n}", "estimate": n, "se": 1.0}
            return self.put(n, estimate if step < 0.14 else {"model": f"M{n}", "upper": n})
        identity = rng.choice(list(self.state))
        row = self.state[identity]
        if step < 0.32:
            return self.put(identity, None)
        if step < 0.45 and (past := [s[identity] for s in self.seen if identity in s]):
            return self.put(identity, dict(rng.choice(past)))
        changes = {"study": f"Label {n}", "estimate": n, "se": n, "age": n, "excluded": "pilot"}
        if "model" in row:
            changes = {"model": f"Name {n}", "upper": n, "citation": "Cited"}
        name = rng.choice(list(changes))
        new = row | {name: changes[name]}
        if name in ("age", "excluded", "citation") and name in row:
            del new[name]
        return self.put(identity, new)

    def pull(self, file, side, monkeypatch):
        self.state, clashed = three_way(self.base, self.state, file, side)
        self.merge(side, clashed, monkeypatch)
        self.base = copy.deepcopy(file)
        self.seen.append(self.base)

    def merge(self, side, clashed, monkeypatch):
        module = importlib.import_module("evisynth.commands.records.import_table")
        monkeypatch.setattr(module, "_store", lambda _: nullcontext(self.store))
        if clashed:
            with pytest.raises(EvisynthError, match="disagree"):
                evisynth.import_table("e", FILE, update=True)
        evisynth.import_table("e", FILE, update=True, take=side if clashed else ())
        self.check()

    def push(self, file):
        """The file afterwards. It is refused exactly when a pull would bring something."""
        merged = (three_way(self.base, self.state, file, side)[0] for side in ("ours", "theirs"))
        is_behind = any(state != self.state for state in merged)
        with pytest.raises(EvisynthError, match="not imported") if is_behind else nullcontext():
            sharing.export(self.store, 1, self.records(), FILE, False)
            file = self.base = copy.deepcopy(self.state)
            self.seen.append(file)
        return file


@pytest.fixture
def start(monkeypatch):
    """Makes people who share a file of two rows."""
    monkeypatch.setattr(sharing, "replace_file", Path.write_bytes)  # without waiting for the disk
    monkeypatch.setattr(text, "_blocks", cache(text._blocks))  # everyone reads the same files
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(EMPTY_STORE.read_text())
        empty = connection.serialize()

    @cache
    def begun(size):
        first, *others = people = [Person(empty) for _ in range(size)]
        FILE.unlink(missing_ok=True)
        first.store.change("effect add", None, "").put_effect(Effect("e", "ms"))
        for n in (1.0, 2.0):
            first.put(n, {"study": f"Study {n}", "estimate": n, "se": 1.0})
        file = first.push({})
        for person in others:
            person.pull(file, "theirs", monkeypatch)
        return people, file, FILE.read_bytes()

    def make(size, seed):
        print("seed", seed)
        people, file, content = begun(size)
        FILE.write_bytes(content)
        numbers = map(float, itertools.count(3))
        return [*map(Person.clone, people)], copy.deepcopy(file), random.Random(seed), numbers

    return make


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_whatever_git_makes_of_two_exports_is_merged_rightly(start, monkeypatch):
    for seed in range(20):
        (a, b), file, rng, numbers = start(2, seed)
        for _ in range(3):
            shutil.copy(FILE, "ancestor")
            for person, name in ((a, "theirs"), (b, "ours")):
                shutil.copy("ancestor", FILE)
                for _ in range(rng.randint(1, 3)):
                    person.edit(rng, numbers)
                person.push(person.base)
                shutil.copy(FILE, name)
            subprocess.run(["git", "merge-file", FILE, "ancestor", "theirs"], check=False)
            b.state, clashed = three_way(file, b.state, a.state, "theirs")
            b.merge("theirs", clashed, monkeypatch)
            b.base = b.state
            file = b.push(b.base)
            a.pull(file, "theirs", monkeypatch)


@pytest.mark.parametrize("size", [2, 3])
def test_everyone_converges_and_no_edit_is_lost_or_doubled(size, start, monkeypatch):
    for seed in range(HISTORIES):
        people, file, rng, numbers = start(size, seed)
        for _ in range(rng.randint(3, 7) * max(1, HISTORIES // 200)):
            person = rng.choice(people)
            for _ in range(rng.randint(0, 3)):
                person.edit(rng, numbers)
            if rng.random() < 0.5:
                person.pull(file, rng.choice(["ours", "theirs"]), monkeypatch)
            if rng.random() < 0.7:
                file = person.push(file)
        for person in people:
            person.pull(file, rng.choice(["ours", "theirs"]), monkeypatch)
            file = person.push(file)
        for person in people[:-1]:
            person.pull(file, "theirs", monkeypatch)
        for person in people:
            assert person.state == file
            person.store.connection.close()
