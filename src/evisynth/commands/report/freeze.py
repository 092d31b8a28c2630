"""The `freeze` command."""

import datetime
import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from evisynth.commands.common.command import command
from evisynth.commands.common.frozen import freezable
from evisynth.commands.plan.borrowing import find_lender
from evisynth.commands.report.chain import publishable
from evisynth.commands.report.freeze_result import Frozen
from evisynth.commands.report.options import ChainOptions, FreezeOptions
from evisynth.commands.report.recomputing import UNREPEATABLE, fixed_defaults, recompute
from evisynth.commands.synthesis.pooled import pool
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import flag
from evisynth.core.plain import plain
from evisynth.core.version import VERSION
from evisynth.render.files import replace_file
from evisynth.store.frozen import Contents, is_frozen_file


@command(FreezeOptions)
def freeze(options: FreezeOptions) -> Frozen:
    if is_frozen_file(options.source):
        raise EvisynthError(
            f"'{options.source}' is frozen already.", "Freeze the stored effect instead."
        )
    first = pool(options.source, options)
    typed = _repeatable(first.options.given() | options.given())
    if lender := find_lender(options, first):
        del typed["like"]
    typed = plain({name: value for name, value in typed.items() if name in freezable(ChainOptions)})
    inputs = Contents(
        version=VERSION,
        frozen_on=datetime.date.today().isoformat(),
        seed=typed.pop("seed", options.seed),
        options=typed,
        given=list(typed),
        from_data=[],
        lender=plain(lender and publishable(lender, options.notes)),
        **plain(publishable(first.collection, options.notes)),
        results={},
        justification="",
        methods="",
        prior_code={},
    )
    # Computed from the stored form of the inputs, exactly as `verify` will compute it.
    recomputed = recompute(inputs, options.progress)
    if (plan := recomputed.chain.plan) and plan.assumptions.stopping and not plan.chosen:
        raise EvisynthError(
            f"There is no design whose looks could be registered. {plan.headline}",
            "Give the size that you will run with --subjects and --items, or lower {option}.",
            "target",
        )
    from_data = {name: value for name, value in recomputed.from_data.items() if name not in typed}
    contents = replace(
        inputs,
        options=fixed_defaults() | from_data | typed,
        from_data=list(from_data),
        **recomputed.outputs(),
    )
    content, chain = contents.to_bytes(), recomputed.chain
    replace_file(Path(options.output), content)  # unrecorded, so no later output may replace it
    planning = chain.plan.notes if chain.plan else filter(None, [chain.why_no_plan])
    return Frozen(
        path=str(options.output),
        sha256=hashlib.sha256(content).hexdigest(),
        justification=contents.justification,
        results=chain,
        notes=tuple(dict.fromkeys((*first.notes, *planning, *chain.prior.notes))),
    )


def _repeatable(asked: dict[str, Any]) -> dict[str, Any]:
    for name in asked.keys() & UNREPEATABLE.keys():
        raise EvisynthError(f"{flag(name)} cannot be frozen: {UNREPEATABLE[name]}.")
    if not all(isinstance(asked.get(name, ""), str | float | int) for name in ("effect", "null")):
        raise EvisynthError('To be frozen, give --effect as a number or as "normal(mean, sd)".')
    return asked
