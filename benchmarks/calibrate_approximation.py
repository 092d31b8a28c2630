"""Plans for accuracy and ratings, which come from algebra, against refits of simulated trials."""

import functools
import math

import numpy as np
from scipy.special import ndtr, stdtrit

import evisynth
from calibration import Cell
from evisynth.core.components import SD_NAMES
from evisynth.planning.categorical_rows import simulate_rows

RATINGS = ".05,.1,.2,.3,.35"
COLUMNS = ("Power", "Power, planned", "Type I", "Type I, planned")
PLANNED = {}  # each cell's call of `power`, by its name


def _cell(
    accuracy: float | None,
    size: tuple[int, int],
    sds: tuple[float, ...],
    effect: float,
    design: str = "Two conditions",
    **options: object,
) -> Cell:
    response = {"outcome": "binary", "baseline": accuracy} if accuracy else {"categories": RATINGS}
    sd = dict(zip([*SD_NAMES[:4], "subject_correlation"], sds, strict=False))
    asked = {"effect": effect, "sd": sd, "subjects": size[0], "items": size[1]}
    planned = functools.cache(functools.partial(evisynth.power, **asked, **response, **options))

    def run(rng: np.random.Generator) -> dict[str, float]:
        study, (outcome,) = planned().assumptions.study, planned().designs
        rows = simulate_rows(study, size, (0.0, effect), np.array([3, 1]), rng)  # one of each
        signal, control, estimate, se, df = rows[:5]
        null, real = np.abs(estimate / se) > stdtrit(df, 0.975)
        # The control is standard normal, so this guess at the result has a known mean. Taking
        # its error away halves the Monte Carlo error.
        guess = ndtr((signal[1] + control[1] - 2.2) / 0.5)
        mean = ndtr((signal[1] - 2.2) / math.hypot(1, 0.5))
        found = real - guess + mean, outcome.power, null, outcome.type_i
        return dict(zip(COLUMNS, found, strict=True))

    labels = {
        "Response": f"{accuracy:.0%} correct" if accuracy else "5 ratings",
        "Design": design,
        "Subjects × items": f"{size[0]} × {size[1]}",
        "SDs": ", ".join(f"{each:g}" for each in sds[:4]),
        "Effect": f"{effect:g}",
    }
    cell = Cell(labels, run, dict.fromkeys(COLUMNS, (0.0, 1.0)), 800)
    PLANNED[cell.name] = planned
    return cell


USUAL = (0.8, 0.4, 0.5, 0.4)
CELLS = [
    _cell(0.915, (240, 16), (0.36, 0.67, 1.15, 0.11), 0.35),
    _cell(0.84, (160, 48), (0.66, 0.4, 0.33, 0.24), 0.3, "Two of eight conditions", conditions=8),
    _cell(0.6, (40, 16), USUAL, 0.6),
    _cell(0.85, (48, 8), (0.8, 0.6, 0.6, 0.6), 1.1),
    _cell(0.95, (40, 16), USUAL, 1.0),
    _cell(0.97, (64, 32), (1.2, 0.4, 0.5, 0.2), 0.6),
    _cell(0.9, (40, 24), (1.0, 0.6, 0.5, 0.2, -0.6), 0.5, "Subjects' correlation −0.6"),
    _cell(0.8, (48, 16), USUAL, 0.7, "20% missing, lists of 2 to 1", missing=0.2, lists="2,1"),
    _cell(0.8, (32, 16), USUAL, 1.1, "Between subjects", between="subjects"),
    _cell(0.85, (32, 24), USUAL, 1.3, "2×2 interaction", conditions="2x2", contrast="interaction"),
    _cell(None, (24, 16), (1.4, 0.5, 0.7, 0.7), 0.8),
    _cell(None, (32, 12), (1.4, 0.5, 0.7, 0.3), 1.3, "Between items", between="items"),
]
