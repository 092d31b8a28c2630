"""The units that effects are measured in, and the conversion between ms and log-ms."""

import math

from evisynth.core.errors import EvisynthError

MS = "ms"
LOG_MS = "log-ms"
KNOWN_SCALES = (MS, LOG_MS, "smd", "smd-change", "log-odds", "log-ratio", "fisher-z")


def scale_name(text: str) -> str:
    """A known scale in its usual spelling (`Log_ms` is `log-ms`); any other unit as typed."""
    if not text.strip():
        raise EvisynthError(f"The scale is empty. Name a unit, such as {', '.join(KNOWN_SCALES)}.")
    letters = "".join(filter(str.isalnum, text.casefold()))
    return next((s for s in KNOWN_SCALES if s.replace("-", "") == letters), text.strip())


def to_ms(difference: float, baseline: float) -> float:
    """A full difference in log-ms as ms, centred on a baseline reading time."""
    try:
        return 2 * baseline * math.sinh(difference / 2)
    except OverflowError:
        return math.copysign(math.inf, difference)


def to_log_ms(difference: float, baseline: float) -> float:
    """The inverse of `to_ms`."""
    return 2 * math.asinh(difference / (2 * baseline))


def convert(value: float, unit: str, scale: str, baseline: float | None) -> float:
    """A difference given in `unit`, on `scale`."""
    if unit == scale:
        return value
    if {unit, scale} != {MS, LOG_MS}:
        raise EvisynthError(
            f"A value in {unit} cannot be converted to {scale}. Give it in {scale}."
        )
    if baseline is None:
        raise EvisynthError(
            f"Converting {unit} to {scale} needs a baseline reading time, and none is known. "
            "Give one in ms with --baseline."
        )
    return to_ms(value, baseline) if scale == MS else to_log_ms(value, baseline)
