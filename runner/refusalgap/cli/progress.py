"""Progress bars with counts, failures and time left."""

from rich.progress import BarColumn, MofNCompleteColumn, Progress, Task, TextColumn, TimeRemainingColumn

from refusalgap.cli.console import plain, stderr, warn
from refusalgap.core.observer import Observer

LOG_EVERY_S = 30  # where there is no terminal to draw on


class TerminalObserver(Observer):
    """Draws a bar on a terminal, and elsewhere writes a line now and then."""

    def __init__(self) -> None:
        self._bars: dict[str, Progress] = {}

    def begin(self, title: str, total: int, cached: int) -> None:
        self._bars[title] = bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[failed]} failed,"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=stderr,
            transient=True,
            speed_estimate_period=600,  # a local batch can take minutes
        )
        bar.add_task(plain(title).plain, total=total, failed=0, cached=cached, logged=0)
        if stderr.is_terminal:
            bar.start()

    def advance(self, title: str, finished: int, failed: int) -> None:
        if (bar := self._bars.get(title)) is None:
            return  # a call that outlived Ctrl-C
        (task,) = bar.tasks
        bar.update(task.id, advance=finished, failed=task.fields["failed"] + failed)
        if not stderr.is_terminal and (elapsed := task.elapsed or 0) - task.fields["logged"] > LOG_EVERY_S:
            bar.update(task.id, logged=elapsed)
            _log(task, f"about {elapsed / task.completed * (task.remaining or 0):,.0f} s left")

    def end(self, title: str) -> None:
        bar = self._bars.pop(title)
        if stderr.is_terminal:
            bar.stop()
        _log(bar.tasks[0], f"{bar.tasks[0].elapsed:,.0f} s")

    def notice(self, message: str) -> None:
        warn(message)


def _log(task: Task, ending: str) -> None:
    failed, cached = task.fields["failed"], task.fields["cached"]
    counts = f"{task.completed:,}/{task.total:,} done, {failed:,} failed, {cached:,} cached"
    stderr.print(plain(f"{task.description}: {counts}, {ending}", "dim"), soft_wrap=True)
