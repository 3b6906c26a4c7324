"""Files of start positions are read in bulk, and must give what the plain reader gives."""

import pytest
from support import WIPE_OUT, random_game

import uttt_env
from uttt_env.envs import starts
from uttt_env.games import game_files
from uttt_env.games.description import GAMES, find_game


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(game_files, "_BATCH_SIZE", 50)


def names(position, since=0):
    return [position.action_name(action) for action in position.moves[since:]]


@pytest.mark.parametrize("game", sorted(GAMES))
def test_every_form_of_line_reads_as_it_does_alone(game, tmp_path):
    lines = [f"# game: {game}"]
    for seed in range(6):
        positions = random_game(game, seed)
        for position in positions[2:-1][::-3]:
            board, middle = position.board_string(), positions[1].board_string()
            lines += [
                board,
                f"{board}; a1:+2; b2:-4;",
                " ".join(names(position)),
                "".join(names(position)).replace("pass", "").upper() + " # a comment",
                f"{middle};{', '.join(names(position, since=1))}",
                f"1. {' '.join(names(position))}",
            ]
    (path := tmp_path / "starts.txt").write_text("\n".join(lines))
    found, expected = starts.read_starts(path, find_game(game)), list(uttt_env.read_positions(path))
    assert list(found) == expected
    assert list(map(uttt_env.GameRecord.from_position, found)) == list(
        map(uttt_env.GameRecord.from_position, expected)
    )


def test_plain_lines_are_not_read_one_by_one_even_with_a_pass_left_out(tmp_path, monkeypatch):
    games = (random_game("othello", seed)[-2] for seed in range(99))
    position = next(each for each in games if 64 in each.moves[:-1])
    lines = [position.board_string() + ";", "".join(names(position)).replace("pass", "")]
    (path := tmp_path / "starts.txt").write_text("\n".join(lines * 25))
    read, read_entry = [], game_files._read
    monkeypatch.setattr(game_files, "_read", lambda *e: read.append(e) or read_entry(*e))
    assert list(starts.read_starts(path, find_game("othello"))) == [position] * 50
    assert len(read) == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("f5a1", "line 78: Move 2: a1 is illegal"),
        ("f5" + " " * 200_000, "line 78: The line is longer"),
        ("f5z9", "line 78: 'z9' is not a move"),
        ("f5d0", "line 78: 'd0' is not a move"),
        ("-" * 64 + " X", "line 78: Impossible board"),
        (WIPE_OUT, "entry 78: The game is over"),
        (WIPE_OUT + "a1", "line 78: .* the game is over"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (path := tmp_path / "starts.txt").write_text("f5d6\n" * 77 + f"{line}\nf5\n")
    with pytest.raises(uttt_env.InputError, match=cause):
        starts.read_starts(path, find_game("othello"))


@pytest.mark.parametrize("kind", ["counted", "pgn"])
def test_other_kinds_of_file(tmp_path, kind):
    expected = [position for seed in range(3) for position in random_game("othello", seed)[1:-1]]
    if kind == "pgn":
        records = map(uttt_env.GameRecord.from_position, expected)
        uttt_env.write_games(path := tmp_path / "starts.pgn", records)
    else:
        lines = [" ".join(names(at)) + "\tName" * (len(at.moves) == 5) for at in expected]
        (path := tmp_path / "starts.txt").write_text("\n\n".join([str(len(lines)), *lines]))
    assert list(starts.read_starts(path, find_game("othello"))) == expected


def test_another_game_or_too_many_positions_are_refused(tmp_path, monkeypatch):
    (path := tmp_path / "starts.txt").write_text("# game: uttt\n" + "e5\n" * 101)
    with pytest.raises(uttt_env.InputError, match="holds games of uttt, not uttt-codingame"):
        starts.read_starts(path, find_game("uttt-codingame"))
    with pytest.raises(uttt_env.InputError, match="entry 1: The position is from uttt"):
        starts.read_starts(uttt_env.PositionBatch.start("uttt", 2), find_game("othello"))
    monkeypatch.setattr(starts, "MAX_STARTS", 100)
    with pytest.raises(uttt_env.InputError, match="from 1 to 100 positions"):
        starts.read_starts(path, find_game("uttt"))
