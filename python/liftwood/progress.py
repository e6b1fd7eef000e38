"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 1.0

#: The number of steps, a way to find it that is called only if a bar may be shown, or None.
Total = int | Callable[[], int] | None


@contextmanager
def progress_bar(
    title: str, total: Total, show: bool | None
) -> Iterator[Callable[[int], None] | None]:
    """Gives a function to call with the steps done so far.

    With `show=None` the bar appears after a second, if a terminal or a notebook is there to see it.
    """
    is_seen = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if not (is_seen if show is None else show):
        yield None
        return
    steps, reached = total() if callable(total) else total, 0
    due = time.monotonic() + (0 if show else _QUIET_SECONDS)
    update: Callable[[int], None] | None = None

    def report(done: int) -> None:
        nonlocal update, reached
        reached = done
        if update is None and time.monotonic() >= due:
            update = _start(title, steps, stack)
        if update is not None:
            update(done)

    with ExitStack() as stack:
        yield report
        report(reached if steps is None else steps)


def _start(title: str, total: int | None, stack: ExitStack) -> Callable[[int], None]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.completed:,}"))
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    stack.enter_context(bar)
    task = bar.add_task(title, total=total)
    return lambda done: bar.update(task, completed=done)
