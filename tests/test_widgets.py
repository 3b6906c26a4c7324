"""The widgets' Python side. `test_browser.py` clicks on them."""

import threading

import pytest
from support import WIPE_OUT, match, needs, random_game, wait_until

import baselines
import uttt_env
from baselines import notebook
from baselines.play.human_game import HumanGame


@pytest.fixture(autouse=True)
def widgets():
    needs("anywidget")


class Scripted(uttt_env.Agent):
    def __init__(self, moves):
        self.moves = moves

    def act(self, position, seed=0):
        return self.moves[len(position.moves)]


def click(board, task, **details):
    board._handle_custom_msg({"do": task, **details}, [])


def play_through(board, moves):
    """Click the person's share of these moves. Returns the message before each."""
    messages = {}
    while True:
        wait_until(lambda: board.targets or (board.position.is_over and "…" not in board.message))
        if board.position.is_over:
            return messages
        ply = len(board.position.moves)
        messages[ply] = board.message
        click(board, "play", action=moves[ply])


def test_finished_games_are_kept_and_reviewed():
    moves = uttt_env.position("othello", WIPE_OUT).moves
    board = notebook.play(Scripted(moves), game="othello", seat=1)
    assert board.sides == "You are White, and Scripted is Black."
    click(board, "review")
    assert "no move of yours" in board.message
    click(board, "restart")
    assert play_through(board, moves)[1] == "Scripted played d3. Your move."
    assert board.message == "Scripted wins."

    click(board, "restart")
    wait_until(lambda: board.targets)
    assert [record.moves for record in board.records] == [moves]
    assert baselines.review(board, "mcts:10").record == board.records[0]
    assert notebook.replay(board, None).ply == len(moves)
    click(board, "review")
    wait_until(lambda: board.reviewed)
    (game,) = board.reviewed["games"]
    assert (
        game["players"] == "Game 1, the one before this (finished): Scripted (Black) v you (White)"
    )
    judged = ["score" in frame["comment"] for frame in game["frames"]]
    assert judged == [False, False, True, False, True, False, True, False, True, False]

    click(board, "back")
    click(board, "play", action=moves[1])
    assert not board.reviewed and board.record.ending == "unfinished" and len(board.records) == 1


def test_a_game_is_recorded_once_and_a_new_game_loses_none():
    moves = uttt_env.position("othello", WIPE_OUT).moves
    board = notebook.play(Scripted(moves), game="othello")
    for _ in range(2):
        play_through(board, moves)
        click(board, "undo")
        assert [record.moves for record in board.records] == [moves]

    click(board, "restart")
    click(board, "play", action=moves[0])
    wait_until(lambda: board.targets)
    click(board, "restart")
    click(board, "restart")
    assert board.sides.startswith("Game 3.") and board.record.moves == moves[:2]
    assert board.message == "Your move. Undo brings back game 2."
    click(board, "undo")
    assert board.sides.startswith("Game 2.") and board.position.moves == moves[:2]
    play_through(board, moves)
    assert len(board.records) == 2


@pytest.mark.parametrize("seat", [0, 1])
def test_the_board_tells_of_passes(seat):
    games = (random_game("othello", seed)[-1].moves for seed in range(100))
    moves = next(moves for moves in games if 64 in moves)
    ply = moves.index(64)
    messages = play_through(notebook.play(Scripted(moves), game="othello", seat=seat), moves)
    if seat == ply % 2:
        assert messages[ply].endswith("You have no move, and must pass.")
    else:
        assert messages[ply + 1] == "Scripted had no move, and had to pass. Your move."
    assert not any("pass" in message for at, message in messages.items() if at < ply)


def test_a_late_click_is_dropped_and_a_slow_hint_says_so(monkeypatch):
    board = notebook.play("random", seed=0)
    click(board, "play", action=40)
    wait_until(lambda: board.targets)
    click(board, "play", action=40)
    assert len(board.position.moves) == 2 and board.message.endswith("Your move.")

    go = threading.Event()
    monkeypatch.setattr(HumanGame, "hint", lambda _, at: go.wait() and at.legal_actions()[0])
    click(board, "hint")
    assert board.message == "Thinking…"
    go.set()
    wait_until(lambda: board.message.startswith("Try "))


def test_a_replay_marks_one_sides_mistakes_and_agrees_with_its_heat_maps():
    record = match("random", "mcts:100", game="othello", games=2).records[0]
    findings = baselines.review(record, "mcts:100", side="random")
    replay = notebook.replay(record, "mcts:100", side="random")
    assert replay.games == notebook.replay(findings).games
    large = [mistake for mistake in findings.mistakes if mistake.loss >= 0.1]
    frames = replay.games["games"][0]["frames"]
    marked = {ply for ply, frame in enumerate(frames) if frame["mistake"]}
    assert large and marked == {mistake.ply + 1 for mistake in large}
    for mistake in large:
        replay.ply = mistake.ply + 1
        (_, heat_map, _), caption = replay._still()
        assert heat_map.svg() == notebook.heat_map(mistake.position, findings).svg()
        assert f"random (Black) played {mistake.position.action_name(mistake.played)}" in caption
        assert f"it loses {mistake.loss:.2f}" in caption
    replay.ply = 1000
    assert replay.ply == len(record.moves)


def test_a_game_with_no_network_has_hints_too():
    human_game = HumanGame("random", "tic-tac-toe", seat=0, seed=0)
    at = uttt_env.position("tic-tac-toe", "a1 a2 b1 b2")
    assert at.action_name(human_game.hint(at)) == "c1"


def test_what_a_replay_refuses():
    record = uttt_env.GameRecord("uttt", [40])
    for arguments, side, cause in [
        (["e5"], None, "Expected a GameRecord"),
        ([record, None], 0, "needs a judge"),
        ([record, "mcts:5"], "Blue", "side"),
        ([baselines.review(record, "mcts:5")], 0, "give side to review"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            notebook.replay(*arguments, side=side)
