"""A workflow as a public function, whose signature and help come from its options."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from evisynth.commands.common.declaring import Options
from evisynth.commands.common.frozen import registration_of
from evisynth.commands.common.outputs import check_declared_outputs
from evisynth.commands.common.result import Result
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.render.progress import ProgressBars
from evisynth.store.frozen import is_frozen_file


def command[**P, O: Options, R](
    declaration: Callable[P, O],
) -> Callable[[Callable[[O], R]], Callable[P, R]]:
    """Checks the outputs first, then any frozen source, whose options become the defaults.

    A command that calls another passes its own `progress` on, so that one bar serves both.
    """
    kind: Any = declaration

    def decorate(workflow: Callable[[O], R]) -> Callable[P, R]:
        signature = _signature(kind, workflow.__annotations__["return"])

        def function(*arguments: Any, **keywords: Any) -> R:
            try:
                return run(*arguments, **keywords)
            except EvisynthError as refusal:  # our own frames would bury its message
                raise refusal.with_traceback(None) from None

        def run(*arguments: Any, **keywords: Any) -> R:
            progress = keywords.pop("progress", None) or ProgressBars()
            kind(**keywords)  # an unknown name is a refusal, and a missing one a TypeError
            values = signature.bind(*arguments, **keywords).arguments
            options = kind(progress=progress, **values)
            source = getattr(options, "source", None)
            check_declared_outputs(options)
            registration = None
            if is_frozen_file(source) and "file" not in values:  # `diff` checks its own
                registration = registration_of(Path(str(source)), options)
                options = options.changed(**registration.options)
            elif isinstance(source, Result) and source.warnings:
                registration = source.registration
            result: Any = workflow(options)
            return cast("R", replace(result, registration=registration) if registration else result)

        function.__name__ = function.__qualname__ = workflow.__name__
        function.__module__ = workflow.__module__
        function.__doc__ = _help(kind, workflow)
        vars(function)["__signature__"] = signature
        return function

    return decorate


def _signature(kind: type[Options], returns: object) -> inspect.Signature:
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY
            if o.kw_only
            else inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=o.default,
            annotation=o.annotation,
        )
        for name, o in kind.declared.items()
    ]
    return inspect.Signature(parameters, return_annotation=returns)


def _help(kind: type[Options], workflow: Callable[..., object]) -> str:
    lines = (f"    {name}: {option.described}" for name, option in kind.declared.items())
    parts = [inspect.getdoc(kind), inspect.getdoc(workflow), "\n".join(["Args:", *lines])]
    return Note("\n\n".join(filter(None, parts))).for_python()
