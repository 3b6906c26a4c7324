"""The commands for playing and looking at games."""

import inspect
import os
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

import baselines
import uttt_env
from baselines.analysis.judging import is_quickly_solved, judge_moves
from baselines.analysis.review import DEFAULT_JUDGE, find_judge, judgement
from baselines.cli import options as o
from baselines.games import endings_of
from baselines.play.human_game import HumanGame
from baselines.reports.viewer import player_names
from uttt_env.agents.base import NO_ACTION
from uttt_env.agents.specs import load_factory, parameters_of, registered_agents
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.files import check_output
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, check_playable, view_of
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord, final_view, views_of
from uttt_env.render import text
from uttt_env.render.plain_text import printable
from uttt_env.render.view import View

Number = Annotated[int, Option(help="Which game of the file, counting from 1.")]
Side = Annotated[
    str | None, Option(help="Judge only this player: a name, a colour, or a seat (0 or 1).")
]
_RESULTS = {1: "win", 0: "draw", -1: "loss"}


def _show(view: View) -> None:
    print("\n" + text.draw(view, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))


def _ask(prompt: str) -> str:
    try:
        return input(prompt).strip().lower()
    except EOFError:
        print()
        return "quit"


def _does(at: uttt_env.Position, action: int) -> str:
    return (
        "passes" if action == find_game(at.game).pass_action else f"plays {at.action_name(action)}"
    )


def play(
    opponent: o.Spec = "mcts:1000",
    game: o.GameName = "uttt",
    seat: Annotated[int, Option(help="0 to move first, 1 to move second.")] = 0,
    seed: Annotated[int | None, Option(help="Fixes the opponent's choices.")] = None,
    save: Annotated[
        Path | None,
        Option("--save", "--out", help="Write the game to this new .pgn, .ggf, .csv or .txt file."),
    ] = None,
) -> None:
    """Play against an agent in the terminal."""
    human_game = HumanGame(opponent, game, seat, seed)
    if save:
        save = _check_game_can_be_saved(save, human_game.position)
    try:
        _play_in_terminal(human_game)
    finally:  # A game that Ctrl-C or the opponent's failure cuts short is saved too.
        if save and human_game.position.moves:
            uttt_env.write_games(save, [human_game.record()])
            print(printable(f"Saved the game to {save}."))


def _check_game_can_be_saved(path: Path, start: Position) -> Path:
    """Before the game, and not after it: it cannot be played again."""
    if (file := check_output(path)).exists():
        raise InputError(f"{file} exists already. Choose a new file, so that no game is lost.")
    with tempfile.TemporaryDirectory() as folder:
        uttt_env.write_games(Path(folder, file.name), [GameRecord.from_position(start.playout())])
    return file


def _play_in_terminal(human_game: HumanGame) -> None:
    seat = human_game.seat
    side = find_game(human_game.position.game).player_names[seat]
    symbol = "" if side == "XO"[seat] else f" ({'XO'[seat]})"
    name = printable(human_game.opponent)
    print(f"You are {side}{symbol} against {name}. A * marks each legal move.")
    while not (at := human_game.position).is_over:
        if not human_game.is_my_turn:
            human_game.position = at.play(action := human_game.reply(at))
            print(f"{name} {_does(at, action)}.")
            continue
        _show(view_of(at))
        while human_game.position is at:
            answer = _ask("Your move (or hint, undo, quit): ")
            try:
                if answer in ("quit", "q", "exit"):
                    return
                elif answer in ("hint", "?"):
                    print(f"Try {at.action_name(human_game.hint(at))}.")
                elif answer in ("undo", "u"):
                    human_game.undo()
                elif answer:
                    human_game.position = at.play(answer)
            except InputError as error:
                print(printable(error))
    _show(view_of(at))
    print(f"{printable(human_game.verdict())} Moves: {' '.join(map(at.action_name, at.moves))}")


def _nth_game(file: Path, game: str | None, number: int) -> GameRecord:
    count, number = 0, check_integer("number", number, 1, 2**62)
    for count, record in enumerate(uttt_env.read_games(file, game), 1):
        if count == number:
            return record
    raise InputError(f"There is no game {number:,} in {file}: it has {count:,}.")


def _move_line(record: GameRecord, ply: int, findings: baselines.Review | None) -> str:
    """Who played a move, and what a review makes of it."""
    at = record.position(ply)
    line = f"Move {ply + 1}: {player_names(record)[at.to_move]} {_does(at, record.moves[ply])}."
    return f"{line} {judgement(findings, ply)}".rstrip() if findings else line


def replay(
    file: o.GameFile,
    number: Number = 1,
    game: o.OptionalGame = None,
    gif: Annotated[Path | None, Option(help="Save an animation instead of printing.")] = None,
    review: Annotated[
        bool, Option("--review", help="Judge each move. --agent and --side imply it.")
    ] = False,
    agent: Annotated[str | None, Option(help=o.JUDGE_HELP)] = None,
    side: Side = None,
) -> None:
    """Show a stored game move by move. In a terminal, Enter steps forward."""
    is_judged = review or agent is not None or side is not None
    if gif and is_judged:
        raise InputError("An animation shows no review: give --gif without the other options.")
    if gif:
        check_output(gif, [file])
    record = _nth_game(file, game, number)
    if gif:
        record.save_gif(gif)
        return
    findings = baselines.review(record, agent or DEFAULT_JUDGE, side=side) if is_judged else None
    if any(record.players):
        print(printable(" v ".join(record.players)))
    views, ply = views_of(record), 0
    while ply < len(views):
        if ply:
            print(printable(f"\n{_move_line(record, ply - 1, findings)}"), end="")
        _show(views[ply])
        ply += 1
        if ply < len(views) and sys.stdin.isatty() and sys.stdout.isatty():
            answer = _ask(
                f"Move {ply - 1} of {len(views) - 1}. Enter, back, a move number, or quit: "
            )
            if answer in ("quit", "q"):
                return
            if answer.isdecimal():
                ply = min(int(answer), len(views) - 1)
            elif answer in ("back", "b"):
                ply = max(0, ply - 2)
    if record.reason:
        label = "Forfeit" if record.ending == "forfeit" else "Ended early"
        print(printable(f"{label}: {record.reason}"))
    if findings:
        print(printable(f"\n{findings}"))


def _print_solution(position: Position) -> None:
    scores = baselines.solve(position).action_scores
    _show(view_of(position))
    is_margin = endings_of(position.game).has_margins
    print("\nmove  final margin" if is_margin else "\nmove        result")
    for action in sorted(scores, key=lambda action: -scores[action]):
        score = f"{scores[action]:+}" if is_margin else _RESULTS[scores[action]]
        print(f"{position.action_name(action):<5}{score:>13}")


def _print_search(position: Position, agent: str, seed: int) -> None:
    judge, positions = find_judge(agent, position.game), PositionBatch([check_playable(position)])
    if is_quickly_solved(positions)[0]:
        judged = judge_moves(judge, positions, np.full((1, 1), NO_ACTION), check_seed(seed))
        findings = f"{judged.searches[0]}\n\nThe position is solved: these values are exact."
    else:
        findings = str(judge.search(position, seed))
    _show(view_of(position))
    print(printable(f"\n{findings}"))


def analyze(
    file: Annotated[Path | None, Argument(help="A file of games or positions.")] = None,
    number: Number = 1,
    game: o.OptionalGame = None,
    moves: Annotated[str, Option(help="The moves to a position, such as 'f5 d6'.")] = "",
    board: Annotated[
        str | None, Option(help="The position as a board string, in place of moves from the start.")
    ] = None,
    agent: Annotated[str, Option(help=o.JUDGE_HELP, show_default=False)] = DEFAULT_JUDGE,
    exact: Annotated[
        bool, Option("--exact", help="Solve the position exactly. It must be near the end.")
    ] = False,
    seed: o.Seed = 0,
    side: Side = None,
    export: o.Export = None,
) -> None:
    """Show a game's worst mistakes, or the move values in a position."""
    if file and (moves or board):
        raise InputError("Give a file, or --moves and --board, not both.")
    record = _nth_game(file, game, number) if file else None
    position = record.position() if record else uttt_env.position(game or "uttt", moves, board)
    if position.moves and not record and (position.is_over or side is not None or export):
        record = GameRecord.from_position(position)
    if record and record.moves and not exact:
        paths = o.check_exports(export, [file, agent])
        findings = baselines.review(record, agent, seed=seed, side=side)
        for path in paths:
            findings.save(path)
        _show(final_view(record))
        print(printable(f"\n{findings}"))
    elif side is not None or export:
        option = "--export" if export else "--side"
        raise InputError(f"{option} is for a game's moves, not for --exact or a lone position.")
    elif exact:
        _print_solution(position)
    else:
        _print_search(position, agent, seed)


def agents() -> None:
    """List every agent, with its options."""
    print("A spec is name[:main value][,option=value...], for example mcts:1000,c=1.0.")
    for name in sorted(registered_agents()):
        factory = load_factory(name)
        parameters = list(parameters_of(factory).values())
        main = f":{parameters[0].name.upper()}" if parameters else ""
        lines = (inspect.getdoc(factory) or "").splitlines()
        for parameter in parameters:
            if parameter.default not in (None, parameter.empty):
                label = f"{parameter.name}:"
                default = f" (default {str(parameter.default).lower()})"
                lines = [line + default if line.startswith(label) else line for line in lines]
        print(f"\n{name}{main}\n" + textwrap.indent("\n".join(filter(None, lines)), "    "))
