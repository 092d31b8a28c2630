"""Every command, through the command line and through Python, at three sizes."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator

import evisynth
from evisynth.commands.common.result import Provenance
from tables import SD, literature
from timing import EVISYNTH, best_time, duration, run_command

# Estimates, then the subjects and items of an experiment.
SIZES = {"Small": (6, 16, 12), "Typical": (60, 48, 32), "Ten times": (600, 240, 64)}
_FUNCTIONS = {
    "effect add": "add_effect",
    "import": "import_table",
    "list": "listing",
    "effect edit": "edit_effect",
    "effect remove": "remove_effect",
    "prediction edit": "edit_prediction",
    "prediction remove": "remove_prediction",
    "prediction add": "add_prediction",
    "risk-of-bias": "risk_of_bias",
}


def _tasks(subjects: int, items: int) -> dict[str, tuple[list[str], dict[str, object]]]:
    """By the name shown: the arguments and options. The command is the name up to any option."""
    design = {"subjects": subjects, "items": items, "sd": SD}
    planning = {"items": items, "sd": SD}
    first = {"study": "Study 1"}
    return {
        "effect add": (["other"], {"scale": "ms"}),
        "add": (["e"], {"study": "New", "estimate": -0.05, "t": 2.1}),
        "import": (["other", "table.csv"], {"scale": "log-ms"}),
        "prediction add": (["e"], {"model": "B", "range": (-50, 0), "unit": "ms"}),
        "prediction edit": (["e"], {"model": "A", "range": (-40, -5)}),
        "prediction remove": (["e"], {"model": "A"}),
        "effect edit": (["e"], {"question": "How large is it?"}),
        "effect remove": (["e"], {}),
        "list": (["e"], {}),
        "show": (["e"], {}),
        "edit": (["e"], first | {"subjects": 50}),
        "exclude": (["e"], first | {"reason": "pilot"}),
        "include": (["e"], {"study": "Study 2"}),
        "remove": (["e"], first),
        "history": ([], {}),
        "undo": ([], {}),
        "check": (["e"], {}),
        "export": (["e"], {"output": "e.xlsx"}),
        "meta": (["e"], {}),
        "meta --cluster --moderator": (["e"], {"cluster": "paper", "moderator": "subjects"}),
        "meta --family": (["e"], {"family": "student-t"}),
        "rope": (["e"], {}),
        "bf": (["e"], {}),
        "bias": (["e"], {}),
        "models": (["e"], {}),
        "influence": (["e"], {}),
        "influence --cluster": (["e"], {"cluster": "paper"}),
        "prior": (["e"], {}),
        "power": (["e"], design),
        "power --missing": (["e"], design | {"missing": 0.1}),
        "plan": (["e"], planning),
        "simulate": (["e"], design | {"output": "fake.csv", "overwrite": True}),
        "sensitivity --no-sampling": (["e"], planning | {"no_sampling": True}),
        "report --output docx": (["e"], planning | {"output": "e.docx"}),
        "meta --script": (["e"], {"script": "check.R"}),
        "references": (["e"], {"output": "e.bib"}),
        "prisma": (["rated"], {"duplicates": 20, "screened_out": 30}),
        "risk-of-bias": (["rated"], {}),
        "trials": (["trials.csv"], {"output": "tidy.csv", "overwrite": True}),
        "fit": (["trials.csv"], {}),
        "fit --bayes": (["trials.csv"], {"bayes": True}),
        "report": (["e"], planning),
        "freeze": (["e"], planning | {"output": "again.json", "overwrite": True}),
        "interim": (["sequential.json", "trials.csv"], {"contrast": ("a", "b"), "redo": True}),
        "verify": (["frozen.json"], {}),
        "diff": (["frozen.json"], {}),
    }


def _prepare(k: int, subjects: int, items: int) -> None:
    literature(k, seed=31).to_csv("table.csv", index=False)
    evisynth.import_table("e", "table.csv", scale="log-ms")
    rated = literature(k, seed=31).assign(rob_blinding=["low", "high"] * (k // 2), rob_data="low")
    evisynth.import_table("rated", rated, scale="log-ms")
    evisynth.prisma("rated", databases=rated["paper"].nunique() + 50)
    evisynth.add_prediction("e", model="A", range=(-36, -9), unit="ms")
    evisynth.exclude("e", study="Study 2", reason="pilot")
    evisynth.simulate("e", subjects=subjects, items=items, sd=SD, output="trials.csv", seed=31)
    evisynth.freeze("e", items=items, sd=SD, output="frozen.json")
    evisynth.freeze("e", items=items, sd=SD, effect=0.15, looks=3, output="sequential.json")
    shutil.copy("evidence.db", "start.db")


def _cell(name: str, arguments: list[str], options: dict[str, object], warming: bool) -> str:
    command = name.split(" --")[0]
    function = getattr(evisynth, _FUNCTIONS.get(command, command))
    words = Provenance(command, None, options, "").words()[2:]
    shutil.copy("start.db", "evidence.db")
    seconds, megabytes = run_command(EVISYNTH, *command.split(), *arguments, *words, repeats=1)
    calls = []
    # The first call of a function imports its modules. Each has its own seed, so no cache answers.
    for seed in (1, 2) if warming else (3,):
        shutil.copy("start.db", "evidence.db")
        fresh = options | {"seed": seed} if command in ("power", "plan") else options
        calls.append(best_time(lambda given=fresh: str(function(*arguments, **given)), 1))
    return f"{duration(seconds)}, {megabytes:.0f} MB | {duration(min(calls))}"


def table() -> Iterator[str]:
    rows: dict[str, list[str]] = {}
    for k, subjects, items in SIZES.values():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            _prepare(k, subjects, items)
            for name, task in _tasks(subjects, items).items():
                rows[name] = [*rows.get(name, []), _cell(name, *task, warming=name not in rows)]
    yield "| Command | " + " | ".join(f"{size} | in Python" for size in SIZES) + " |"
    yield "|---|" + "--:|" * 2 * len(SIZES)
    yield from (f"| `{name}` | {' | '.join(cells)} |" for name, cells in rows.items())


if __name__ == "__main__":
    print(*table(), sep="\n")
