"""Which kind of model suits a response."""

from typing import Any

from evisynth.commands.fit.categories import Seen
from evisynth.commands.fit.continuous import Continuous
from evisynth.commands.fit.options import FitOptions
from evisynth.commands.fit.outcome import Outcome
from evisynth.commands.fit.request import Request
from evisynth.commands.fit.trials import Trials
from evisynth.core.categories import MAX_CATEGORIES
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.scale import Scale
from evisynth.design.syntax import Node


def named_outcome(options: FitOptions) -> str | None:
    name: str | None = options.outcome
    for option, implied in (("success", "binary"), ("order", "ordinal")):
        if option in options and (name := name or implied) != implied:
            text = f"The outcome is {name}, and not {implied}."
            raise EvisynthError(text, "Leave out {option}.", option)
    return name


def outcome_of(response: Node, trials: Trials, request: Request) -> Outcome[Any]:
    """Called before rows with missing values are left out."""
    name = named_outcome(request.options)
    if name == "continuous" or (name is None and _is_transformed(response)):
        return Continuous()
    if name is None:
        seen = Seen.of(response, trials, most=MAX_CATEGORIES)
        # Ratings that are wanted on another scale, such as smd, are scores.
        as_scores = request.scale and Scale.of(request.scale).counts != "odds"
        if (
            seen
            and len(seen.keys) > 2
            and not seen.is_binary
            and not trials.is_numeric(response.names()[0])
        ):
            raise EvisynthError(
                f"{response.text} holds the words {one_of(seen.labels)}, in no known order.",
                "List them with {option}, from lowest to highest, or choose two with --where.",
                "order",
            )
        if seen is None or not (seen.is_binary or (seen.is_rating and not as_scores)):
            return Continuous()
        name = "binary" if seen.is_binary else "ordinal"
    from evisynth.commands.fit.categorical import Binary, Ordinal  # numba is slow to load

    return (Binary if name == "binary" else Ordinal)(request.options)


def _is_transformed(node: Node) -> bool:
    """A log or a z score is a number, whatever it was made from."""
    is_call = node.kind == "call" and node.word not in ("I", "factor", "as.factor")
    return is_call or any(map(_is_transformed, node.parts))
