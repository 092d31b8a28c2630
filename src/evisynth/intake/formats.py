"""Other programs' tables, in which a column's name means what that program says it does."""

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.scale import Scale
from evisynth.intake.cells import MISSING_TEXT
from evisynth.intake.headers import SCALE
from evisynth.intake.reading import Reading
from evisynth.intake.revman import is_revman, read_revman


def follow_format(reading: Reading, analysis: str | None) -> None:
    if is_revman(reading):
        read_revman(reading, analysis)
    elif analysis is not None:
        raise EvisynthError(
            f"{reading.table.name} is not RevMan's, and has no analyses.",
            "Leave out {option}.",
            "analysis",
        )
    elif SCALE in reading.table.columns:
        _export(reading)
    elif reading.header("participantdesign") and reading.header("studyid") and reading.header("n1"):
        _metalab(reading)
    elif ".g" in reading.table.columns and ".g_se" in reading.table.columns:
        _metapsy(reading)


def _export(reading: Reading) -> None:
    """Our own export names its scale."""
    scales = sorted(set(reading.table.columns[SCALE].texts) - MISSING_TEXT)
    reading.scale = reading.scale or next(iter(scales), None)
    unit = reading.common.get("unit", reading.scale)
    if set(scales) - {unit} and "unit" not in reading.choices:
        raise EvisynthError(
            f"{reading.table.name} was exported in {one_of(scales)}, and the scale is {unit}.",
            "Use an effect on its scale. If its column is wrong, add `--column unit=`.",
        )


def _metalab(reading: Reading) -> None:
    """`n` is the size of a group, `r` an effect size, `corr` the correlation, and F has a sign."""
    header, designs = reading.header, reading.texts("participantdesign")
    columns: dict[str, list[str]] = {}
    sizes = list(zip(reading.texts("n1"), reading.texts("n2"), designs, strict=True))
    by_row = [(n1, "", "") if d.startswith("within") else ("", n1, n2) for n1, n2, d in sizes]
    for key, part in zip(("n", "n1", "n2"), zip(*by_row, strict=True), strict=True):
        columns[header(key) or key] = list(part)
    if correlation := header("corr"):
        cells = zip(reading.texts("corr"), designs, strict=True)
        columns[correlation] = [r if design == "within_two" else "" for r, design in cells]
    if f := header("f"):
        columns[f] = [cell.lstrip("-−") for cell in reading.texts("f")]
    reading.table = reading.table.with_columns(columns)
    scale = Scale.of(reading.scale)
    kind = "z" if scale.is_correlation else "logodds" if scale.counts == "odds" else "d"
    if header(f"{kind}calc") and "estimate" not in reading.choices:
        reading.prefer({"estimate": header(f"{kind}calc"), "variance": header(f"{kind}varcalc")})
    if kind != "d":  # the printed figures are those of a difference
        reading.prefer(dict.fromkeys(("r", "t", "f", "mean1", "mean2", "sd1", "sd2")))
    reading.prefer({"r": correlation, "design": header("participantdesign")})
    _assume_smd(reading, "MetaLab")


def _metapsy(reading: Reading) -> None:
    """Its own g has the sign of a benefit, whichever way the instrument runs."""
    effect, counted = (
        (".g", False) if Scale.of(reading.scale).counts != "risk" else (".log_rr", True)
    )
    columns = {"estimate": effect, "se": f"{effect}_se"}
    for arm in "12":
        names = {"events": ".event", "n": ".totaln"} if counted else {"n": "n"}
        names |= {} if counted else {"mean": "mean", "sd": "sd"}
        columns |= {field + arm: f"{name}_arm{arm}" for field, name in names.items()}
    if "estimate" not in reading.choices:
        reading.prefer({f: h for f, h in columns.items() if h in reading.table.columns})
        reading.common.setdefault("design", "between")
    reading.prefer({"citation": reading.header("fullref")})
    _assume_smd(reading, "Metapsy")


def _assume_smd(reading: Reading, program: str) -> None:
    reading.scale = reading.scale or "smd"
    reading.notes.append(f"Read as a {program} table, in {reading.scale}.")
