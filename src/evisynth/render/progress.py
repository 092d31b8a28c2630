"""Progress on standard error, for work that turns out to be slow."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from evisynth.core.progress import Progress

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_FIGURES = 2.0


class ProgressBars:
    """The stages of one command. A stage within another only keeps the outer bar alive."""

    _outer: Progress | None = None

    @contextmanager
    def __call__(self, description: str) -> Iterator[Progress]:
        if self._outer:
            yield self._outer
            return
        due, shown = time.monotonic() + _QUIET_SECONDS, list[Progress]()
        with ExitStack() as stack:

            def show(*_: int) -> None:
                if not shown and time.monotonic() > due:
                    display = _bar if sys.stderr.isatty() else _line
                    shown.append(stack.enter_context(display(description)))

            def advance(done: int, total: int) -> None:
                show()
                for update in shown:
                    update(done, total)

            self._outer = show
            stack.callback(delattr, self, "_outer")
            yield advance


@contextmanager
def _bar(description: str) -> Iterator[Progress]:
    import rich.console  # slow to load, so only work that needs a bar pays for it
    import rich.progress

    console = rich.console.Console(stderr=True, force_jupyter=False)
    with rich.progress.Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def _line(description: str) -> Iterator[Progress]:
    """For a log, a notebook or R's console, which cannot redraw: one line that grows by tenths."""
    print(f"{description}...", end="", file=sys.stderr, flush=True)
    said, due = 0, time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal said, due
        if said < (tenths := 10 * done // max(total, 1)) < 10 and time.monotonic() >= due:
            said, due = tenths, time.monotonic() + _SECONDS_BETWEEN_FIGURES
            print(f" {10 * tenths}%", end="", file=sys.stderr, flush=True)

    try:
        yield advance
        print(" done", end="", file=sys.stderr)
    finally:
        print(file=sys.stderr)
