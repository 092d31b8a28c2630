"""Each option is declared once, and each reader is told of it in their own terms."""

import inspect
import shlex
import subprocess
import sys

import pytest

import evisynth
import evisynth.cli
from evisynth.commands.common.declaring import COMMANDS
from evisynth.core.notes import Note
from support import AGREEMENT, TABLE_A, refused


@pytest.mark.parametrize("command", COMMANDS)
def test_signature_and_both_helps_show_every_option(cli, command):
    kind = COMMANDS[command]
    function, printed = getattr(evisynth, kind.function), cli(f"{command} --help").stdout
    assert list(inspect.signature(function).parameters) == list(kind.declared)
    for name, option in kind.declared.items():
        assert f"{name}: " in function.__doc__
        assert (name.upper() if option.is_argument else f"--{name.replace('_', '-')}") in printed


def test_help_loads_nothing_heavy():
    code = "import sys, evisynth.cli; print({'numpy', 'pandas', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_pooling_a_table_loads_no_library_that_it_does_not_need():
    TABLE_A.to_csv("a.csv", index=False)
    unused = {"pandas", "matplotlib", "numba", "jinja2", "sqlalchemy", "scipy.stats", "unittest"}
    code = (
        "import sys; from evisynth.cli import main; "
        f"main(['meta', 'a.csv'], standalone_mode=False); print({unused} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize(
    "twice", ["--subgroup method --subgroup language", "--method reml --method ml", "--db a --db b"]
)
def test_an_option_that_takes_one_value_is_refused_twice(cli, twice):
    assert "Give it once" in cli.refusal(f"meta {twice}", AGREEMENT)


@pytest.mark.parametrize("name", ["rope", "influence", "prior", "power", "plan"])
def test_a_pooled_result_stands_for_its_source_and_options(name):
    function, options = getattr(evisynth, name), {"method": "reml", "where": "subjects>30"}
    pooled = evisynth.meta(AGREEMENT, **options)
    assert function(pooled).to_dict() == function(AGREEMENT, **options).to_dict()


def test_options_beside_a_pooled_result_are_used_or_refused():
    pooled = evisynth.meta(TABLE_A, scale="ms")
    assert evisynth.meta(pooled, method="reml").mean.estimate == pytest.approx(-19.95090)
    with refused("--where"):
        evisynth.prior(pooled, where="se>10")
    with refused("only that of `meta`"):
        evisynth.power(evisynth.prior(pooled))


def test_the_reproducing_command_gives_the_same_result(cli):
    TABLE_A.assign(kind=list("aabba")).to_csv("a.csv", index=False)
    result = evisynth.rope("a.csv", range=(-36, -9), where={"kind": "a"}, independent=True)
    again = cli.json(shlex.join(result.provenance.words()[1:]))
    assert again["mean"] == result.to_dict()["mean"]


def test_a_note_is_worded_for_each_reader():
    note = Note(
        "Papers are a level of their own.", "Give `{option} none` to undo that.", option="cluster"
    )
    assert note == "Papers are a level of their own. Give `--cluster none` to undo that."
    assert note.for_python().endswith("Give `cluster='none'` to undo that.")
    assert note.for_page() == "Papers are a level of their own."
    plain = Note("'--a' has no baseline; give --baseline 400.")
    assert (plain.for_page(), plain.option) == ("'--a' has no baseline.", "baseline")


@pytest.mark.parametrize(
    ("typed", "in_python"),
    [
        ("Name them with --contrast A B.", "Name them with `contrast=(A, B)`."),
        ("Write --column rt=Total, or --id ID.", "Write `column='rt=Total'`, or `id=ID`."),
        ("Give `--design two-group --sd 1`.", "Give `design='two-group', sd=1`."),
        ("Give `--unit OR` or --rho.", "Give `unit='OR'` or `rho`."),
        ("Use `fit --add-to`, or --sd.", "Use `fit(add_to=…)`, or `sd`."),
        ("See `evisynth bf EFFECT --where a=b`.", "See `bf(EFFECT, where='a=b')`."),
    ],
)
def test_a_remedy_reads_as_python(typed, in_python):
    assert Note(typed).for_python() == in_python


def test_python_is_told_of_keywords():
    with pytest.raises(evisynth.EvisynthError, match="Give `moderator` too"):
        evisynth.meta(TABLE_A, moderator_prior="normal(0,1)")
