"""A progress bar on standard error, for work that turns out to be slow."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from evisynth.core.progress import Progress

_QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Yields the callback that numerical code reports to."""
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(console=rich.console.Console(stderr=True), redirect_stdout=False)
    task = bar.add_task(description)
    started = time.monotonic()
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not bar.live.is_started and time.monotonic() - started > _QUIET_SECONDS:
                stack.enter_context(bar)

        yield advance
