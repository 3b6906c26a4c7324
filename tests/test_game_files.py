import io
import os
import signal
import struct
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import SAMPLES, WIPE_OUT, match, not_on_windows, random_game

import uttt_env
from baselines import cli
from uttt_env import GameRecord, InputError, read_games


def black_discs(record):
    board = record.position().board_string()[:64]
    return {0: 64 - board.count("O"), 1: board.count("X"), None: 32}[record.winner]


@pytest.mark.parametrize(
    ("name", "count", "unfinished"), [("WTH_2025.wtb", 2010, 0), ("WTH_1985.pgn", 954, 8)]
)
def test_tournament_games_replay_to_their_stated_scores(reference_data, name, count, unfinished):
    records = list(read_games(reference_data / "othello" / name))
    finished = [record for record in records if record.ending == "finished"]
    assert (len(records), len(records) - len(finished)) == (count, unfinished)
    assert all(
        black_discs(record) == int(record.tags["Result"].split("-")[0]) for record in finished
    )
    for record in records:
        black, white = map(int, record.tags["Result"].split("-"))
        assert record.winner == (None if black == white else black < white)
    if name.endswith("wtb"):
        assert sum(64 in record.moves for record in records) == 1279


def test_uttt_ai_openings(reference_data):
    path = reference_data / "uttt/utttai_eval_openings.txt"
    assert [at.board_string() for at in uttt_env.read_positions(path)] == path.read_text().split()
    assert match("random", "random", games=100, openings=path).distinct_games == 100


@pytest.mark.parametrize("suffix", ["txt", "pgn", "csv", "tsv"])
def test_games_round_trip(game, suffix, tmp_path):
    records = list(match("random", "random", game=game, games=30).records)
    records[0] = GameRecord(
        game, records[0].moves[:9], ending="unfinished", players=('Zoë "Z" \\ [x]', "B")
    )
    uttt_env.write_games(tmp_path / f"games.{suffix}", records)
    loaded = list(read_games(tmp_path / f"games.{suffix}"))
    assert [(r.game, r.moves, r.winner, r.ending) for r in loaded] == [
        (r.game, r.moves, r.winner, r.ending) for r in records
    ]
    assert suffix == "txt" or loaded[0].players == records[0].players


def test_pgn_keeps_forfeits_and_boards(tmp_path):
    board = uttt_env.position("othello", "f5").board_string()
    record = GameRecord("othello", [43], 1, "forfeit", "timed out", board, index=0)
    uttt_env.write_games(tmp_path / "games.pgn", [record, replace(record, moves=[], winner=0)])
    assert list(read_games(tmp_path / "games.pgn")) == [
        record,
        replace(record, moves=[], winner=0, index=1),
    ]
    with pytest.raises(InputError, match="PGN instead"):
        uttt_env.write_games(tmp_path / "games.txt", [record])


def test_positions_round_trip(game, tmp_path):
    uttt_env.write_positions(tmp_path / "positions", random_game(game, 0))
    assert list(uttt_env.read_positions(tmp_path / "positions")) == random_game(game, 0)


TEXT_SAMPLES = [
    "games.pgn",
    "games.txt",
    "games.ggf",
    "games.csv",
    "numbers.txt",
    "positions.obf",
    "match-v1.jsonl",
]
SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1": lambda text: text.encode("latin-1"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", TEXT_SAMPLES)
def test_files_as_people_save_them(name, saving, tmp_path):
    (copy := tmp_path / name.upper()).write_bytes(
        SAVINGS[saving]((SAMPLES / name).read_text("utf-8"))
    )
    records, expected = list(read_games(copy)), list(read_games(SAMPLES / name))
    assert records == expected != []
    assert [record.tags for record in records] == [record.tags for record in expected]


NAMES = [
    ("cp1252", "Müller Jürgen"),
    ("cp1252", "José Muñoz"),
    ("cp1250", "Paweł Wójcik"),
    ("cp1251", "Петрова Анна"),
    ("cp932", "高梨悠介"),
    ("cp949", "김민준"),
    ("utf-8", "Zoë"),
    ("utf-8", "<meta charset=cp1251> # coding: cp1251 ~{ +AGE- \x1b$B é"),
]


@pytest.mark.parametrize(("encoding", "name"), NAMES)
@pytest.mark.parametrize("row", ["{},f5d6\r\n", '[Black "{}"]\n1. f5\n', "(;PB[{}]B[f5];)\n"])
def test_a_name_in_any_code_page(tmp_path, encoding, name, row):
    header = "black,moves\n" * row.startswith("{")
    (tmp_path / "games").write_bytes((header + row.format(name) * 3).encode(encoding))
    assert [record.players[0] for record in read_games(tmp_path / "games")] == [name] * 3


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_a_name_that_comes_late(tmp_path, encoding):
    text = "black,moves\n" + f"#{' ' * 999}\n" * 2000 + "Петрова Анна,f5d6\n"
    (tmp_path / "games.csv").write_bytes(text.encode(encoding))
    assert next(read_games(tmp_path / "games.csv")).players[0] == "Петрова Анна"


def test_a_stated_encoding_is_believed_and_checked(tmp_path):
    (path := tmp_path / "games.csv").write_bytes("black,moves\nJürgen,f5".encode("mac-roman"))
    assert next(read_games(path, encoding="mac-roman")).players[0] == "Jürgen"
    for encoding, cause in [("utf-8", "not all utf-8"), ("klingon", "Unknown"), ("hex", "Unknown")]:
        with pytest.raises(InputError, match=cause):
            list(uttt_env.read_positions(path, encoding=encoding))


def test_joined_files_keep_their_names_or_are_refused(tmp_path):
    games = [f'[Black "{name}"]\n1. f5\n'.encode("utf-8-sig") for name in ("高梨悠介", "Zoë")]
    (path := tmp_path / "all.pgn").write_bytes(b"".join(games))
    assert [record.players[0] for record in read_games(path)] == ["高梨悠介", "Zoë"]
    path.write_bytes(b"".join(games) + '[Black "Müller"]\n1. f5\n'.encode("cp1252"))
    with pytest.raises(InputError, match="encoding="):
        list(read_games(path))


def test_the_command_turns_any_file_into_utf8_and_prints_any_name(tmp_path, monkeypatch):
    source, target = tmp_path / "a.csv", tmp_path / "Łukasz.pgn"
    source.write_bytes("black,moves\nJürgen,1 2".encode("mac-roman"))
    options = ["--encoding", "mac-roman", "--numbering", "board cell"]
    monkeypatch.setattr(sys, "argv", ["uttt", "convert", str(source), str(target), *options])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(cli, "announce_compiling", lambda: None)
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert "Łukasz" in printed.getvalue().decode()
    assert "Jürgen" in target.read_text("utf-8") and "1. F1" in target.read_text("utf-8")


def test_pgn_comments_are_not_games(tmp_path):
    text = '; exported\n[Black "a;{"] ; who\n[Board "3"]\n1. F5 {long\n[%clk 1]} D6 ; fine\n0-1\n'
    (tmp_path / "a.pgn").write_text(text)
    (record,) = read_games(tmp_path / "a.pgn")
    assert (record.moves, record.players[0], record.tags) == ([37, 43], "a;{", {"Board": "3"})


@not_on_windows
def test_links_are_written_through_and_pipes_are_refused(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    uttt_env.write_positions(tmp_path / "link", [uttt_env.position("uttt")])
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").stat().st_size == 94
    os.mkfifo(tmp_path / "pipe")
    for use in (read_games, lambda path: uttt_env.write_games(path, [])):
        with pytest.raises(InputError, match=r"not a (regular )?file"):
            use(tmp_path / "pipe")


def test_a_move_list_shows_which_game_it_is(tmp_path):
    for text, game in [("F5D6C3\nf5 f6\n", "othello"), ("e5 d4 a1\n", "uttt")]:
        (tmp_path / "moves").write_text(text)
        assert next(read_games(tmp_path / "moves")).game == game
    assert next(read_games(tmp_path / "moves", "uttt-codingame")).game == "uttt-codingame"


def wthor(games, count=None):
    header = struct.pack(
        "<4BIHH4B", 20, 26, 1, 1, len(games) if count is None else count, 0, 2026, 8, 0, 22, 0
    )
    return header + b"".join(
        struct.pack("<HHHBB60s", 1, 2, 3, discs, discs, bytes(codes)) for discs, codes in games
    )


SHORTEST = [34, 33, 32, 24, 15, 64, 74, 35, 46]


@pytest.mark.parametrize(
    ("name", "content", "cause", "good"),
    [
        ("a.txt", b"f5d6\n\nf5a1\nf5\n", r"a\.txt, line 3: Move 2: a1 is illegal", 2),
        ("a.txt", b"f5d6\nf5 hello\n", "line 2: Cannot read a move at character 4", 1),
        ("a.pgn", b'[Event "a"]\n1. F5\n[Event "b"]\n1. A1\n', r"game 2 \(line 3\): Move 1", 1),
        (
            "a.pgn",
            b'[Result "0-64"]\n' + WIPE_OUT.encode(),
            "given as 0-64, but the game ends 64-0",
            0,
        ),
        ("a.obf", b"X" * 64 + b" X;\n" + b"X" * 63 + b" X;\n", "line 2: An Othello board", 1),
        ("a.wtb", wthor([(64, SHORTEST), (64, [56, 99])]), "game 2 of 2: Move 2: 99", 1),
        ("a.wtb", wthor([(0, SHORTEST)]), "score is given as 0-64", 0),
        ("a.wtb", wthor([(64, SHORTEST)], count=2**32 - 1), "truncated", 1),
    ],
)
def test_a_bad_game_is_named_or_skipped(tmp_path, name, content, cause, good):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        list(read_games(tmp_path / name))
    reader = read_games(tmp_path / name, skip_bad=True)
    assert (len(list(reader)), reader.skipped, len(reader.problems)) == (good, 1, 1)


def test_unreadable_files(tmp_path):
    (tmp_path / "long.txt").write_text("f5" * 10**6)
    for name, cause in [
        ("missing", "No such file"),
        (".", "directory"),
        ("long.txt", "longer than"),
    ]:
        with pytest.raises(InputError, match=cause):
            list(read_games(tmp_path / name))


MEANINGFUL = [b"null", b"(;", b";)", b"-1", *(bytes([byte]) for byte in b'"[]{()\n\t\\,;/#9')]


@pytest.mark.filterwarnings("ignore:.*torn last line")
@pytest.mark.parametrize("name", [*TEXT_SAMPLES, "games.wtb"])
@given(
    edits=st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 9),
            st.binary(max_size=4) | st.sampled_from(MEANINGFUL),
        ),
        max_size=4,
    )
)
def test_mangled_files_are_read_or_refused(tmp_path_factory, name, edits):
    content = bytearray(
        wthor([(64, SHORTEST)] * 2) if name == "games.wtb" else (SAMPLES / name).read_bytes()
    )
    for where, length, replacement in edits:
        start = int(where * len(content))
        content[start : start + length] = replacement
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content)
    try:
        for record in read_games(path):
            assert record.position().is_over == (record.ending == "finished")
    except InputError as error:
        assert name in str(error)


def test_a_gif_has_a_frame_for_each_position(tmp_path):
    GameRecord("othello", uttt_env.position("othello", WIPE_OUT).moves, 0).save_gif(
        tmp_path / "game.gif"
    )
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames == 10
