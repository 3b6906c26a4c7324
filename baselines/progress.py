"""A progress bar for terminals, logs and notebooks. It writes to standard error."""

import contextlib
import html
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from uttt_env.envs.common import notebook_shell
from uttt_env.kernels.cache import compile_log
from uttt_env.render.plain_text import printable

Update = Callable[[float, str], None]  # (work done, a note)
_LOG_EVERY = 30.0  # seconds between lines when standard error is not a terminal


class _CompileNotice(logging.Handler):
    given = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.given:
            self.given = True
            print("Compiling for this machine; later runs load the result.", file=sys.stderr)


_NOTICE = _CompileNotice()


def announce_compiling(wanted: bool = True) -> None:
    """From now on, say once why the first run is slow."""
    if not wanted:
        return
    compile_log.setLevel(logging.INFO)
    compile_log.propagate = False
    compile_log.addHandler(_NOTICE)


@contextlib.contextmanager
def progress_bar(label: str, total: float, shown: bool = True) -> Iterator[Update]:
    if not shown:
        yield lambda done, note: None
        return
    announce_compiling()
    kind = _in_notebook if notebook_shell() else _in_terminal if sys.stderr.isatty() else _in_log
    with kind(printable(label), total) as update:
        yield lambda done, note: update(done, printable(note))


def _at_most_every(seconds: float, update: Update) -> Update:
    last = time.monotonic()

    def limited(done: float, note: str) -> None:
        nonlocal last
        if time.monotonic() - last >= seconds:
            last = time.monotonic()
            update(done, note)

    return limited


@contextlib.contextmanager
def _in_log(label: str, total: float) -> Iterator[Update]:
    def update(done: float, note: str) -> None:
        print(f"{label}: {done / total:.0%} {note}", file=sys.stderr, flush=True)

    yield _at_most_every(_LOG_EVERY, update)


@contextlib.contextmanager
def _in_terminal(label: str, total: float) -> Iterator[Update]:
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
    )
    screen = console.Console(stderr=True)
    with progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total, note="")
        yield lambda done, note: bar.update(task, completed=done, note=note)


@contextlib.contextmanager
def _in_notebook(label: str, total: float) -> Iterator[Update]:
    from IPython.display import display

    handle: Any = display({"text/plain": label}, raw=True, display_id=True)

    def update(done: float, note: str) -> None:
        bar = f'<progress value="{done}" max="{total}"></progress>'
        handle.update({"text/html": f"{html.escape(label)} {bar} {html.escape(note)}"}, raw=True)

    try:
        yield _at_most_every(0.2, update)
    finally:
        handle.update({"text/plain": ""}, raw=True)
