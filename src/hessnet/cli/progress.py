"""How far long work has come, and how long it still has, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from hessnet.fit.runner import Progress

_LINE_SECONDS = 20  # between lines, where there is no terminal to redraw a bar in
_LEAST_SECONDS = 2  # of a stage, before its pace is believed


class Pace(bars.ProgressColumn):
    """A stage is taken to go on as it has begun."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self._started, self._end = "", 0.0, 0.0

    def update(self, title: str, done: int, total: int) -> None:
        now = time.monotonic()
        if title != self.title or not done:
            self.title, self._started, self._end = title, now, 0.0
        elif now - self._started > _LEAST_SECONDS:
            self._end = now + (now - self._started) * (total - done) / done

    def left(self) -> str:
        minutes, seconds = divmod(max(1, round(self._end - time.monotonic())), 60)
        return f"about {minutes}:{seconds:02} left" if self._end else ""

    def render(self, task: bars.Task) -> Text:
        return Text(self.left())


@contextmanager
def progress_bar(*, announced: bool = True) -> Iterator[Progress]:
    """A bar in a terminal. Elsewhere a line as each stage is `announced`, and every 20 s."""
    console, pace, said = Console(stderr=True), Pace(), time.monotonic()
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), pace
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Preparing", total=None)

        def update(title: str, done: int, total: int) -> None:
            nonlocal said
            new = title != pace.title
            pace.update(title, done, total)
            bar.update(task, description=title, completed=done, total=total)
            due = time.monotonic() - said > _LINE_SECONDS and pace.left() and done < total
            if ((new and announced) or due) and not console.is_terminal:
                console.print(title if new else f"{title}: {done / total:.0%}, {pace.left()}")
                said = time.monotonic()

        yield update
