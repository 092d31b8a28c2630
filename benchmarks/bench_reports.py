"""The commands that run the whole chain."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from tables import SD, literature
from timing import EVISYNTH, Row, run_command

_PLANNED = ["--sd", SD, "--range", -36, -9, "--unit", "ms"]


def _timed(name: str, limit: float, words: list[object], folder: Path, repeats: int = 2) -> Row:
    seconds, peak = run_command(EVISYNTH, *words, cwd=folder, repeats=repeats)
    return Row(name, seconds, peak, target=f"{limit:g} s", met=seconds < limit)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _timed("`demo`", 10, ["demo"], folder, 1)
        literature(77).drop(columns="paper").to_csv(folder / "plain.csv", index=False)
        for k in (77, 1000):
            table = literature(k)
            table.assign(sample=table.index.where(table.index > 9, 0)).to_csv(
                folder / f"{k}.csv", index=False
            )
        plain, papers, large = (
            [f"{file}.csv", "--scale", "log-ms"] for file in ("plain", 77, 1000)
        )
        tasks = {
            "`report`, 77 estimates": (2, ["report", *plain]),
            "`report`, 77 estimates, with a verdict and a plan": (2, ["report", *plain, *_PLANNED]),
            "The same in 19 papers, some with shared samples": (2, ["report", *papers, *_PLANNED]),
            "The same for Word": (5, ["report", *papers, *_PLANNED, "--output", "paper.docx"]),
            "`sensitivity` on the same": (5, ["sensitivity", *papers, *_PLANNED]),
        }
        for title, (limit, words) in tasks.items():
            yield _timed(title, limit, words, folder)
        yield _timed("`report`, 1,000 estimates", 30, ["report", *large, *_PLANNED], folder, 1)
