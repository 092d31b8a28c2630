"""Distributions as users type them: `normal(0, 0.1)`."""

import re
from collections.abc import Mapping

from evisynth.core.errors import EvisynthError

_CALL = re.compile(r"([A-Za-z][A-Za-z_ -]*)(?:\(([^()]*)\))?")


def parse_family(
    text: str, option: str, families: Mapping[str, tuple[str, ...]]
) -> tuple[str, tuple[float, ...]]:
    """The family and its finite arguments. `families` maps each name to its argument names."""
    forms = " or ".join(
        f'"{name}({", ".join(arguments)})"' if arguments else f'"{name}"'
        for name, arguments in families.items()
    )
    refusal = EvisynthError(
        f"{option} '{text}' cannot be read. Write {forms}, with finite numbers."
    )
    call = _CALL.fullmatch(text.strip().replace("−", "-"))
    if call is None:
        raise refusal
    family = re.sub(r"[_ -]", "", call[1]).lower()
    try:
        values = tuple(float(part) for part in call[2].split(",")) if call[2] else ()
    except ValueError:
        raise refusal from None
    if family not in families or len(values) != len(families[family]):
        raise refusal
    for name, value in zip(families[family], values, strict=True):
        if not abs(value) <= 1e50:
            raise refusal
        if name in ("sd", "scale") and not 1e-50 < value < 1e50:
            raise EvisynthError(
                f"{option} '{text}': the {name} must be above 0 (between 1e-50 and 1e50)."
            )
    return family, values
