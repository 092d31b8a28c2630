"""The result of `simulate`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from evisynth.commands.common.result import Analysis
from evisynth.commands.plan.assumptions import Assumptions, size_text
from evisynth.core.plain import NOT_IN_JSON
from evisynth.render.blocks import Quantities, Section
from evisynth.render.numbers import counted, number

if TYPE_CHECKING:
    import pandas as pd

Columns = Mapping[str, NDArray[Any]]

_BATCH = 10_000  # rows


@dataclass(frozen=True, kw_only=True)
class Simulation(Analysis):
    effect: float  # the truth
    conditions: tuple[str, ...]
    contrast: str | None  # what the effect means, in the words of its source
    subjects: int
    items: int | None
    rows: int
    output: Path | None
    trials: Columns | None  # unless they are in that file
    assumptions: Assumptions
    columns: Columns = field(metadata=NOT_IN_JSON)

    prints_data = True

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns)

    def to_csv(self) -> str:
        """Labels hold only letters, digits and underscores, so none needs quoting."""
        row = ",".join(["%s"] * (len(self.columns) - 1) + ["%.7g"])
        parts = [",".join(self.columns)]
        for start in range(0, self.rows, _BATCH):
            cells = (column[start : start + _BATCH].tolist() for column in self.columns.values())
            parts.append("\n".join(row % values for values in zip(*cells, strict=True)))
        return "\n".join(parts)

    def text(self) -> str:
        return super().text() if self.output else self.to_csv()

    def view(self) -> Section:
        assumed = self.assumptions
        terms = zip(assumed.contrast, self.conditions, strict=True)
        contrast = " ".join(
            f"{'+' if weight > 0 else '−'} {abs(weight):g} × {name}"
            for weight, name in terms
            if weight
        )
        rows = [
            ("Data", f"{counted(self.rows, 'trial')}, {size_text(self.subjects, self.items)}"),
            (
                "True effect",
                f"{number(self.effect)} {assumed.scale} ({contrast.removeprefix('+ ')})",
            ),
            *([("Meaning", self.contrast)] if self.contrast else []),
            ("Design", assumed.design_text()),
            *([("SDs", f"{assumed.sd_text()} ({assumed.sd_origin})")] if assumed.sd else []),
            *([("Written to", str(self.output))] if self.output else []),
        ]
        return Section("Simulated data", [Quantities(rows)])
