"""The `uttt` command. It parses, calls the library and prints."""

import contextlib
import errno
import io
import os
import signal
import sys
import traceback
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import uttt_env
from baselines.cli import analysis, compiling, exchange, games, measure, train
from baselines.progress import announce_compiling
from uttt_env.errors import InputError, MissingExtraError
from uttt_env.render.plain_text import printable

_COMMANDS_BY_HEADING = {
    "Play": ("play", "agents"),
    "Measure strength": ("match", "rate", "tournament", "standings", "compare", "ladder"),
    "Find mistakes": ("diagnose", "exploit", "endgames", "analyze", "replay"),
    "Train": ("train", "dataset"),
    "Use with other programs": ("export", "engine", "convert"),
    "Set up": ("compile",),
}


class _GroupedHelp(TyperGroup):
    """Typer's own headings need its rich markup, and this command prints plain text."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in _COMMANDS_BY_HEADING.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self._summary(name)) for name in names])

    def _summary(self, name: str) -> str:
        """The first sentence of a command's help, which a narrow terminal wraps and never cuts."""
        return self.commands[name].get_short_help_str(limit=1000)


app = typer.Typer(
    cls=_GroupedHelp,
    help="Play, measure and train agents for Ultimate Tic-Tac-Toe and Othello.",
    epilog="Try `uttt match mcts:1000 random`. `uttt COMMAND --help` lists a command's options.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: list[Any] = [
    *(games.play, games.agents, games.analyze, games.replay),
    *(measure.match, measure.rate, measure.tournament, measure.standings),
    *(measure.compare, measure.ladder),
    *(analysis.diagnose, analysis.exploit, analysis.endgames),
    *(exchange.export, exchange.engine, exchange.convert),
    train.dataset,
]
for _command in _COMMANDS:
    app.command()(_command)
app.command("compile")(compiling.compile_ahead)
app.add_typer(train.app, name="train")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"uttt-env {uttt_env.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    announce_compiling()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(printable(f"Warning: {message}"), file=sys.stderr)


class _Terminated(BaseException):
    """Unwinds the command after a signal. Unlike dying on the spot, that ends outside engines."""


def _terminate(number: int, frame: object) -> None:
    raise _Terminated(128 + number)


def _run() -> None:
    try:
        app()
    finally:
        with contextlib.suppress(BrokenPipeError):  # The reader of a pipe may stop early.
            sys.stdout.flush()  # A full disk may show only now.


def _describe(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.filename:
        return f"{error.strerror}: {os.fsdecode(error.filename)}"
    # Our own writers name their files, which leaves only the stream that the shell opened.
    if error.errno == errno.ENOSPC and error.strerror == os.strerror(errno.ENOSPC):
        sys.stdout = io.StringIO()  # Otherwise Python tries it again on leaving, and complains.
        return f"{error.strerror}: standard output"
    return error.strerror


def main() -> None:
    """Exit with 2 for bad input, 1 for any other failure, and 130 after Ctrl-C."""
    warnings.showwarning = _show_warning
    for stream in (sys.stdout, sys.stderr):
        # Windows gives a file or a pipe its code page, which cannot hold every player's name.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) is signal.SIG_DFL:  # `nohup` asks that a hang-up be ignored.
            signal.signal(number, _terminate)
    try:
        _run()
    except _Terminated as signalled:
        sys.exit(signalled.args[0])
    except (InputError, MissingExtraError, uttt_env.AgentError, OSError) as error:
        if isinstance(error, uttt_env.AgentError) and error.__cause__:
            trace = "".join(traceback.format_exception(error.__cause__))
            print(printable(trace), end="", file=sys.stderr)
        print(printable(f"Error: {_describe(error)}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | MissingExtraError) else 1)
