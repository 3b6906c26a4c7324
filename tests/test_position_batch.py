import pickle

import numpy as np
import pytest
import reference
from support import WIPE_OUT, random_game

import uttt_env
from uttt_env import GameRecord, PositionBatch, position


def test_a_batch_reads_as_its_positions_do(game):
    positions = [at for seed in range(3) for at in random_game(game, seed)]
    positions.append(position(game, board=positions[9].board_string()))
    batch = pickle.loads(pickle.dumps(PositionBatch(positions)))
    assert list(map(repr, batch)) == list(map(repr, positions))
    for together, alone in [
        (batch.observations(), lambda at: at.observation()),
        (batch.action_masks(), lambda at: at.action_mask()),
        (batch.cells(), lambda at: at.cells()),
        (batch.counts(), lambda at: at.counts()),
        (batch.to_move, lambda at: at.to_move),
        (batch.is_over, lambda at: at.is_over),
        (batch.winners, lambda at: -1 if at.winner is None else at.winner),
    ]:
        np.testing.assert_equal(together, [alone(at) for at in positions])
    assert (batch.observations().dtype, batch.action_masks().dtype) == (np.int8, bool)


def test_playing_a_batch_follows_the_plain_rules_and_leaves_it_as_it_was(game):
    start = batch = PositionBatch.start(game, 12)
    rng = np.random.default_rng(0)
    while not batch.is_over.all():
        masks = batch.action_masks()
        batch = batch.play(np.where(batch.is_over, -7, (rng.random(masks.shape) * masks).argmax(1)))
    for end in batch:
        plain = reference.new(game, end.moves)
        assert (plain.legal(), plain.winner()) == ([], end.winner)
    assert start == PositionBatch([position(game)] * 12) != batch


def test_indexing():
    positions = random_game("uttt", 0)[:5]
    batch = PositionBatch(positions)
    assert batch[-1] == batch[np.int64(4)] == positions[4]
    assert list(batch[1::2]) == positions[1::2]
    assert list(batch[[3, 3, 0]]) == [positions[3], positions[3], positions[0]]
    assert list(batch[batch.to_move == 1]) == positions[1::2]
    empty = batch[[]]
    assert (len(empty.play([])), empty.counts().shape, empty.cells().shape) == (
        0,
        (0, 2),
        (0, 9, 9),
    )
    with pytest.raises(IndexError):
        batch[5]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda _: PositionBatch([]), "one or more"),
        (lambda batch: PositionBatch(batch[0]), "list of"),
        (lambda batch: PositionBatch([*batch, position("uttt")]), "cannot mix"),
        (lambda _: PositionBatch.start("othello", 10**12), "count must be"),
        (lambda batch: batch.play([19, 0]), "Row 1: a1 is illegal"),
        (lambda batch: batch.play([19, 65]), "outside 0 to 64"),
        (lambda batch: batch.play([19]), r"shape \(2,\)"),
        (lambda batch: batch.play([19.0, 19.0]), "integers"),
        (lambda batch: batch[[True]], "2 bools"),
    ],
)
def test_bad_input(attempt, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        attempt(PositionBatch.start("othello", 2))


def test_othellos_cells_and_counts_are_those_of_the_plain_rules():
    for at in random_game("othello", 1):
        discs = reference.new("othello", at.moves).discs
        assert at.cells().tolist() == [[discs.get((r, c), -1) for c in range(8)] for r in range(8)]
        assert at.counts() == tuple(list(discs.values()).count(player) for player in (0, 1))
        assert at.forced_board is None
    with pytest.raises(uttt_env.InputError, match="no small boards"):
        at.boards()


def test_uttts_boards_follow_from_its_moves():
    lines = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
    seen = set()
    for at in (at for seed in range(12) for at in random_game("uttt", seed)):
        cells = np.full(81, -1)
        cells[at.moves] = np.arange(len(at.moves)) % 2
        owners = []
        for board in cells.reshape(3, 3, 3, 3).transpose(0, 2, 1, 3).reshape(9, 9).tolist():
            winners = [board[a] for a, b, c in lines if board[a] == board[b] == board[c] >= 0]
            owners.append(winners[0] if winners else -1 if -1 in board else 2)
        sent_to = at.moves[-1] // 9 % 3 * 3 + at.moves[-1] % 3 if at.moves else None
        is_forced = sent_to is not None and owners[sent_to] == -1 and not at.is_over
        assert at.cells().ravel().tolist() == cells.tolist()
        assert at.boards().ravel().tolist() == owners
        assert at.counts() == (owners.count(0), owners.count(1))
        assert at.forced_board == (sent_to if is_forced else None)
        seen.update(owners)
    assert seen == {-1, 0, 1, 2}


def test_a_playout_is_uniform_seeded_and_finished(game):
    at = random_game(game, 0)[5]
    ends = [at.playout(seed) for seed in range(600)]
    assert all(end.is_over and end.moves[:5] == at.moves for end in ends)
    assert at.playout(3) == ends[3] == ends[3].playout(9) != ends[4]
    counts = np.bincount([end.moves[5] for end in ends])[at.legal_actions()]
    assert counts == pytest.approx(600 / len(counts), rel=0.4)


def test_a_record_takes_its_result_from_its_moves(tmp_path):
    end = position("othello", WIPE_OUT)
    middle = position("othello", "c3", board=position("othello", "d3").board_string())
    records = [
        GameRecord("othello", end.moves),
        GameRecord("othello", end.moves[:3]),
        GameRecord.from_position(middle),
    ]
    assert [(r.winner, r.ending) for r in records] == [(0, "finished"), *[(None, "unfinished")] * 2]
    assert GameRecord.from_position(end) == records[0] and records[2].position() == middle
    uttt_env.write_games(tmp_path / "games.pgn", records)
    again = list(uttt_env.read_games(tmp_path / "games.pgn"))
    assert [(r.position(), r.winner) for r in again] == [(r.position(), r.winner) for r in records]


@pytest.mark.parametrize("name", ["games.pgn", "games.txt"])
@pytest.mark.parametrize(
    "record",
    [
        GameRecord("othello", [0]),
        GameRecord("othello", position("othello", WIPE_OUT).moves, winner=1),
    ],
)
def test_nothing_is_written_that_cannot_be_read_back(tmp_path, name, record):
    with pytest.raises(uttt_env.InputError, match="game 1"):
        uttt_env.write_games(tmp_path / name, [record])
    assert not list(tmp_path.iterdir())
