"""Each game's profile: its kinds of position, its judges, and what earlier releases pickled."""

import pickle

import pytest
from support import SAMPLES, match, random_game

import uttt_env
from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.games import PROFILES, profile_of
from baselines.search.agent import make_searcher
from uttt_env.games.description import GAMES

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def completing_cells(position, player):
    """The legal moves that lie in a line of three whose other two cells are the player's."""
    cells, found = position.cells(), []
    for action in position.legal_actions():
        row, column = divmod(action, len(cells))
        board = cells[row - row % 3 :, column - column % 3 :][:3, :3].ravel()
        cell = 3 * (row % 3) + column % 3
        if any(cell in line and list(board[list(line)]).count(player) == 2 for line in LINES):
            found.append(action)
    return found


def completes_a_line(position, player):
    return bool(completing_cells(position, player))


def edges_touched(position):
    """For each legal move, 0 inside the board, 1 on an edge and 2 in a corner."""
    side = len(position.cells())
    squares = [divmod(action, side) for action in position.legal_actions() if action < side**2]
    return [(row in (0, side - 1)) + (column in (0, side - 1)) for row, column in squares]


def after_a_move(test):
    return lambda position: any(test(position.play(a)) for a in position.legal_actions())


PLAIN_KINDS = {
    "a free move": lambda p: len({(a // 27, a % 9 // 3) for a in p.legal_actions()}) > 1,
    "a board on offer": lambda p: completes_a_line(p, p.to_move),
    "a line to block": lambda p: completes_a_line(p, 1 - p.to_move),
    "a win on offer": lambda p: completes_a_line(p, p.to_move),
    "a fork on offer": after_a_move(lambda p: len(completing_cells(p, 1 - p.to_move)) >= 2),
    "a corner on offer": lambda p: 2 in edges_touched(p),
    "a pass to force": after_a_move(lambda p: p.legal_actions() == [p.cells().size]),
    "at most four moves": lambda p: len(p.legal_actions()) <= 4,
}


@pytest.mark.parametrize("name", PROFILES)
def test_kinds_of_position_against_plain_definitions(name):
    positions = [
        position
        for seed in range(3 if name != "tic-tac-toe" else 30)
        for position in random_game(name, seed)[:-1]
    ]
    batch = uttt_env.PositionBatch(positions)
    for kind, (test, _) in profile_of(name).kinds.items():
        expected = [PLAIN_KINDS[kind](position) for position in positions]
        assert test(batch).tolist() == expected and 0 < sum(expected) < len(expected), kind
        assert test(batch[:0]).shape == (0,)


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_fits_its_game(name):
    profile = profile_of(name)
    assert name in GAMES and shipped_ladder(name).game == name
    for judge in (profile.review_judge, profile.diagnosis_judge):
        assert str(make_searcher(judge, name)) == judge


@pytest.mark.slow
def test_what_the_second_release_pickled_still_loads_and_plays():
    stored = pickle.loads((SAMPLES / "agents-v2.pickle").read_bytes())
    assert [str(agent) for agent in stored["agents"]] == stored["specs"]
    for position, batch, actions in stored["cases"]:
        assert position == batch[0] == uttt_env.position(position.game, position.moves)
        assert [agent.act(position, 3) for agent in stored["agents"]] == actions
    assert stored["record"] == match("mcts:30", "random", game="uttt", games=2).records[1]
