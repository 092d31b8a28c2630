"""Nothing is lost: crashes, other writers, full disks, upgrades and files that are not ours."""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib import resources
from pathlib import Path

import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

import evisynth
from evisynth.commands.common.options import SourceOptions
from evisynth.commands.common.sources import load
from evisynth.intake import collection_text
from evisynth.migrations.dump import empty_store
from evisynth.store import connection, migrate, schema, writing
from support import refused

DATA = Path(__file__).parent / "data"
STORE = Path("evidence.db")
COMMANDS = ("list", "meta e", "add e --study z --estimate 1 --se 1", "effect add f --scale ms")


def sql(script):
    with closing(sqlite3.connect(STORE)) as opened:
        opened.executescript(script)


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture
def stored():
    evisynth.import_table("e", pd.DataFrame({"yi": [1, 2, 3], "sei": 1}), scale="ms")
    return load("e", SourceOptions()).collection


@pytest.fixture
def many():
    frame = pd.DataFrame({"study": [f"S{i}" for i in range(20_000)], "yi": 1, "sei": 2})
    frame.to_csv("many.csv", index=False)


def test_the_migrations_make_the_schema(stored):
    engine = create_engine(f"sqlite:///{STORE}")
    with engine.connect() as opened:
        assert compare_metadata(MigrationContext.configure(opened), schema.Row.metadata) == []
    engine.dispose()
    assert connection.is_store(STORE)
    kept, made = migrate.EMPTY_STORE.read_text(encoding="utf-8"), empty_store()
    assert sorted(re.split(",?\n", kept)) == sorted(
        re.split(",?\n", made)
    )  # Alembic's order varies


@pytest.mark.parametrize("format", range(1, connection.FORMAT + 1))
def test_a_store_of_each_format_opens_whole(format):
    sql((DATA / f"store_format_{format}.sql").read_text(encoding="utf-8"))
    text = DATA / f"collection_format_{min(format, collection_text.FORMAT)}.toml"
    assert load("example", SourceOptions()).collection == load(text, SourceOptions()).collection
    first, second, third = load("example", SourceOptions()).collection.estimates
    assert (first.estimate, first.components.subject_slope, first.sample) == (0.12, 0.1, "1")
    assert (second.bound, second.excluded, third.moderators["code"]) == (True, "a pilot", "007")
    assert len(evisynth.history().changes) == 8
    evisynth.undo()
    assert len(load("example", SourceOptions()).collection.estimates) == 4


@pytest.mark.parametrize(
    "statement", ["DELETE FROM changes", "UPDATE changes SET summary = ''", "DELETE FROM estimates"]
)
def test_the_history_is_append_only(stored, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(statement)


WRITERS = """
import multiprocessing, sys, evisynth

def write(n, start):
    start.wait()
    evisynth.add_effect("e", scale="ms")
    for i in range(10):
        evisynth.add("e", study=f"{n}-{i}", estimate=i, se=1)
        evisynth.edit("e", id=1, moderator={f"m{n}-{i}": i})
        evisynth.listing("e")

if __name__ == "__main__":
    # Forked writers need not each load the libraries.
    evisynth.add_effect("e", scale="ms", db="other.db"), evisynth.edit, evisynth.listing
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    start = context.Barrier(8)
    writers = [context.Process(target=write, args=(n, start)) for n in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    sys.exit(any(writer.exitcode for writer in writers))
"""


def test_eight_writers_all_land_even_as_they_create_the_store():
    Path("writers.py").write_text(WRITERS)
    subprocess.run([sys.executable, "writers.py"], check=True)
    rows = load("e", SourceOptions()).collection.estimates
    assert sorted(row.study for row in rows) == [f"{n}-{i}" for n in range(8) for i in range(10)]
    assert len(rows[0].moderators) == 80  # each edit read the one before
    assert len(evisynth.history().changes) == 161


STALLING = """
import sys, evisynth
from evisynth.store.writing import Changer

def add_and_stall(self, *rows, add=Changer.add_estimates):
    self.writer.connection.execute("PRAGMA cache_size = 5")  # so that pages reach the file
    add(self, *rows)
    print(flush=True), sys.stdin.readline()

Changer.add_estimates = add_and_stall
evisynth.import_table("e", "many.csv")
"""


def test_a_killed_import_leaves_the_store_as_it_was(stored, many):
    before = STORE.read_bytes()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STALLING], **pipes) as writer:
        assert writer.stdout.readline()
        writer.kill()
    assert STORE.stat().st_size > len(before)
    assert load("e", SourceOptions()).collection == stored
    assert STORE.read_bytes() == before
    evisynth.add("e", study="next", estimate=1, se=1)


def test_a_full_disk_leaves_the_store_as_it_was(cli, stored, many, monkeypatch):
    def begin_on_a_small_disk(opened, *arguments, **options):
        opened.execute("PRAGMA max_page_count = 60")
        migrate.begin(opened, *arguments, **options)

    monkeypatch.setattr(writing, "begin", begin_on_a_small_disk)
    before = files()
    assert "disk is full" in cli.refusal("import e many.csv")
    assert files() == before


def test_a_lock_that_is_never_released(cli, stored, monkeypatch):
    monkeypatch.setattr(connection, "WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(STORE)) as other:
        other.execute("BEGIN EXCLUSIVE")
        for line in COMMANDS:
            assert "locked by another program" in cli.refusal(line)


def cut_short():
    STORE.write_bytes(STORE.read_bytes()[:9000])


def overwrite_pages():
    content = STORE.read_bytes()
    STORE.write_bytes(content[:8192] + b"\xff" * (len(content) - 8192))


def another_programs(mode):
    STORE.unlink()
    sql(f"PRAGMA journal_mode = {mode}; CREATE TABLE effects (name)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: sql("UPDATE alembic_version SET version_num = '99'"), "newer release"),
        (lambda: STORE.write_text("study,estimate,se\n" * 99), "not an evisynth store"),
        (lambda: STORE.write_text("\n"), "not an evisynth store"),
        (cut_short, "damaged"),
        (overwrite_pages, "damaged"),
        (lambda: another_programs("DELETE"), "another program's database"),
        (lambda: another_programs("WAL"), "another program's database"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_left_untouched(cli, stored, spoil, cause):
    spoil()
    before = files()
    for line in COMMANDS:
        assert cause in cli.refusal(line)
    assert files() == before


def test_a_read_only_store_can_be_read(cli, stored):
    STORE.chmod(0o444)
    before = files()
    assert cli.json("meta e")["k"] == 3
    assert "read-only" in cli.refusal(COMMANDS[2])
    assert files() == before


def test_a_store_in_a_folder_that_does_not_exist(cli):
    assert "folder exists" in cli.refusal("effect add e --scale ms --db nowhere/e.db")


NEXT_FORMAT = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "{next}", "{now}"

def upgrade():
    with op.batch_alter_table("studies", recreate="always") as studies:
        studies.add_column(sa.Column("doi", sa.String))
    {then}
"""


@pytest.fixture
def next_release(stored, tmp_path, monkeypatch):
    def install(then):
        scripts, now = tmp_path / "scripts", connection.FORMAT
        shutil.copytree(Path(resources.files("evisynth.migrations")), scripts)
        text = NEXT_FORMAT.format(next=now + 1, now=now, then=then)
        (scripts / "versions" / "next.py").write_text(text)
        monkeypatch.setattr(migrate, "SCRIPTS", str(scripts))
        monkeypatch.setattr(connection, "FORMAT", now + 1)
        return Path(f"evidence.db.format{now}.bak")

    return install


def test_an_upgrade_backs_up_first_and_keeps_every_row(stored, next_release, monkeypatch):
    backup = next_release("pass")
    assert load("e", SourceOptions()).collection == stored
    sql("SELECT doi FROM studies")
    monkeypatch.setattr(connection, "FORMAT", connection.FORMAT - 1)
    assert load("e", SourceOptions(db=backup)).collection == stored


@pytest.mark.parametrize(
    "then", ["raise RuntimeError('a bug')", "op.execute('DELETE FROM studies')"]
)
def test_a_failed_upgrade_rolls_back_whole(next_release, then):
    backup, before = next_release(then), STORE.read_bytes()
    with refused("could not be upgraded"):
        evisynth.listing()
    assert STORE.read_bytes() == before
    assert backup.exists()
