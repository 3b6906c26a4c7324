"""Each game, even one that the package has never heard of, has ids and goes through files."""

import dataclasses
import random

import gymnasium
import misere  # noqa: F401
import pettingzoo
import pytest

import uttt_env
from uttt_env.games.description import GAMES, guessed_games

pytestmark = pytest.mark.parametrize("game", sorted(GAMES))


def random_record(game, seed):
    rng, position = random.Random(seed), uttt_env.position(game)
    while not position.is_over:
        position = position.play(rng.choice(position.legal_actions()))
    return uttt_env.GameRecord.from_position(position)


def test_a_game_is_registered_under_its_ids(game):
    description = GAMES[game]
    for env in (
        pettingzoo.make("aec", description.pettingzoo_id),
        gymnasium.make(description.gymnasium_id),
    ):
        env.reset(seed=0)
        assert env.position.game == game


def test_no_new_game_is_guessed(game):
    assert (GAMES[game] in guessed_games()) == (game in ("othello", "uttt"))


@pytest.mark.parametrize("suffix", [".txt", ".pgn", ".csv"])
def test_games_read_back(game, suffix, tmp_path):
    whole = random_record(game, 0)
    records = [
        uttt_env.GameRecord(game, [], board=whole.position(1).board_string()),
        uttt_env.GameRecord(game, whole.moves, board=whole.position(0).board_string()),
        uttt_env.GameRecord(game, whole.moves[3:], board=whole.position(3).board_string()),
        uttt_env.GameRecord(game, whole.moves[:2]),
        *(random_record(game, seed) for seed in range(5)),
    ]
    uttt_env.write_games(path := tmp_path / f"games{suffix}", records)
    read = [dataclasses.replace(record, index=None) for record in uttt_env.read_games(path)]
    assert read == records


@pytest.mark.parametrize("suffix", [".txt", ".obf"])
def test_positions_read_back(game, suffix, tmp_path):
    record = random_record(game, 1)
    positions = [record.position(ply) for ply in range(len(record.moves) + 1)]
    uttt_env.write_positions(path := tmp_path / f"positions{suffix}", positions)
    assert list(uttt_env.read_positions(path)) == positions
