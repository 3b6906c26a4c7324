"""The dialects that other programs write, and that what we write reads back."""

import contextlib
import csv
import io
import json
import re
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES, WIPE_OUT, random_game

import uttt_env
from uttt_env import GameRecord, InputError, read_games

F5, D6, C3, D3, C4 = 37, 43, 18, 19, 26
AFTER_F5 = "-" * 27 + "OX" + "-" * 6 + "XXX" + "-" * 26 + " O"
START = "BO[8 -------- -------- -------- ---O*--- ---*O--- -------- -------- -------- *]"
AFTER_E5 = "0" * 40 + "1" + "0" * 49 + "240"


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="games.txt", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return list(read_games(tmp_path / name, **options))

    return read_text


def ggf(moves, first="B", before=START):
    colours = "BW" if first == "B" else "WB"
    plies = "".join(f"{colours[ply % 2]}[{move}]" for ply, move in enumerate(moves.split()))
    return f"(;GM[Othello]{before}{plies};)\n"


def first_game(game, condition):
    return next(end for seed in range(500) if condition(end := random_game(game, seed)[-1]))


@pytest.mark.parametrize(
    ("text", "moves"),
    [
        ('[Event "?"]\n[Date "1"]\n[Date "2"]\n[Round "?"]\n\n1. f5 d6\n', [[F5, D6]]),
        ('[Date "1"]\n[Date "2"]\n1. f5\n[Date "1"]\n[Date "2"]\n1. c4\n', [[F5], [C4]]),
        ('[Event "?"]\n[Note "a"]\n[Site "?"]\n[Note "b"]\n1. f5\n', [[F5]]),
        ('[Event "a"]\n[Black "b"]\n[Event "c"]\n[Black "d"]\n1. f5\n', [[], [F5]]),
        (f'[FEN "{AFTER_F5}"]\n[FEN "{AFTER_F5}"]\n', [[], []]),
        (
            '[Round "1"]\n1. f5!! d6? $14 (1... f6 {a ) b} (1... f4)\n2. e6) 2. c3?! *',
            [[F5, D6, C3]],
        ),
        ('[Round "1"]\n1) f5 d6 2) c3', [[F5, D6, C3]]),
        ('[Variant "XOT"]\n1. f5', [[F5]]),
    ],
)
def test_pgn_dialects(read, text, moves):
    assert [record.moves for record in read(text)] == moves


def test_edax_fen_lists_the_last_row_first(read):
    (record,) = read('[FEN "8/8/8/3ppp2/3Pp3/8/8/8 w - - 0 1"]\n1. d6')
    assert (record.board, record.moves) == (AFTER_F5, [D6])


def test_edax_states_the_result_for_whoever_moves_first(read):
    board, moves = uttt_env.position("othello", WIPE_OUT[:2]).board_string(), WIPE_OUT[3:]
    pgn = f'[Site "edax"]\n[Result "0-1"]\n[FEN "{board}"]\n{moves}'
    assert read(pgn)[0].winner == 0
    assert read(ggf(moves, "W", f"PC[Edax]RE[-64.000]BO[8 {board}]"))[0].winner == 0


@pytest.mark.parametrize(
    ("line", "moves"),
    [
        (f"{AFTER_F5};D6C3D3", [D6, C3, D3]),
        (f"{AFTER_F5} d6 c3", [D6, C3]),
        (f"{AFTER_F5}; 43 18", [D6, C3]),
        (f"{AFTER_F5}; d6", [D6]),
        (f"# moves: actions\n{AFTER_F5}; 43 18", [D6, C3]),
        (f"{AFTER_E5} d4 a1", [30, 0]),
        (f"{AFTER_F5}; D6:+0; F6:-2;", []),
        (f"{AFTER_F5}; White to move; +12", []),
        (f"evaluatedState{{{AFTER_E5} 9 4 1 4}} evaluatedActions{{2 30 9 4 1 4}}", []),
    ],
)
def test_a_board_and_what_follows_it(read, line, moves):
    (record,) = read(line)
    assert (record.board, record.moves) == (AFTER_E5 if AFTER_E5 in line else AFTER_F5, moves)


def test_games_from_a_board_and_from_the_start_share_a_file(read):
    records = read(f"F5D6\n{AFTER_F5};D6\nC4\n")
    assert [(r.board, r.moves) for r in records] == [
        (None, [F5, D6]),
        (AFTER_F5, [D6]),
        (None, [C4]),
    ]


@pytest.mark.parametrize(
    ("text", "winner", "reason"),
    [
        ('[Result "0-64"]\n1. f5 d6', 1, ""),
        ('[Result "1-0"]\n[Termination "time"]\n1. f5 d6', 0, "time"),
        ('[Result "*"]\n1. f5 d6 0-1', 1, ""),
        ('[Result "1/2-1/2"]\n1. f5 d6', None, "agreed draw"),
        ('[Result "0-0"]\n1. f5 d6', None, ""),
        ("f5 d6 40-24", 0, ""),
        (ggf("f5 d6", before="RE[-64.00:r]"), 1, "resigned"),
        (ggf("f5 d6", before="RE[+2:t]"), 0, "timed out"),
        (ggf("f5 d6", before="RE[-127.000]"), None, ""),
        ("moves,winner\nf5d6,White", 1, ""),
        ("black,white,winner,moves\nann,bo,ann,f5d6", 0, ""),
        ("moves,result\nf5d6,0-1", 1, ""),
        ("id,winner,game_moves\n7,1,f5d6", 0, ""),
        ("id,winner,game_moves\n7,-1.0,f5d6", 1, ""),
        ("moves,winner\nf5d6,n/a", None, ""),
        ("# result: player 1 2\nmoves,winner\nf5d6,2", 1, ""),
        ("# result: margin\nf5d6 -12", 1, ""),
        ("# game: othello\n# result: margin\n37 43 -1", 1, ""),
        (f"f5d6 -1\n{WIPE_OUT} 1", 1, ""),
        (f"winner,moves\n1,f5d6\n0,{WIPE_OUT}", 1, ""),
        (f"winner,moves\n1,f5d6\n1,{WIPE_OUT}", 0, ""),
    ],
)
def test_a_game_that_stops_early_has_its_stated_winner(read, text, winner, reason):
    record = read(text)[0]
    assert (record.moves, record.ending) == ([F5, D6], "unfinished")
    assert (record.winner, record.reason) == (winner, reason)


def test_the_ggf_sample():
    whole, resigned, going = read_games(SAMPLES / "games.ggf")
    assert whole.moves == next(read_games(SAMPLES / "games.pgn")).moves
    assert (whole.players, whole.board, whole.tags["Result"]) == (("ann", "bo"), None, "40-24")
    assert [(r.winner, len(r.moves)) for r in (resigned, going)] == [(1, 8), (None, 3)]


def test_ggf_passes_may_be_given_left_out_or_added_at_the_end(read):
    end = first_game("othello", lambda end: 64 in end.moves)
    text = ggf(" ".join(map(end.action_name, end.moves)).replace("pass", "PA") + " pass pass")
    without = text.replace("B[PA]", "").replace("W[PA]", "")
    wrapped = text.replace("]", "]\n")
    assert [record.moves for record in read(text + without + wrapped)] == [end.moves] * 3


def test_what_ggf_we_write(tmp_path):
    record = GameRecord("othello", [F5, D6], 1, "unfinished", "resigned", players=("a", "b"))
    uttt_env.write_games(tmp_path / "a.ggf", [record])
    expected = ggf("f5 d6", before=f"PB[a]PW[b]TY[8]RE[-64.000:r]{START}")
    assert (tmp_path / "a.ggf").read_text() == expected


def test_we_write_only_the_ggf_that_ntest_and_edax_read(tmp_path):
    tags = {
        "XY": "1",
        "KM": "2",
        "TI": "15:00//02:00",
        "TB": "1:00.5",
        "BlackElo": "?",
        "TY": "8bw",
    }
    stopped = GameRecord("othello", [F5, D6], players=("a[1]\\", "é" * 300), tags=tags)
    records = [
        replace(stopped, winner=1, ending="forfeit", reason="raised Error([1])" + "\\" * 300),
        replace(stopped, winner=0, reason="agreed score", opening_plies=2),
    ]
    uttt_env.write_games(tmp_path / "a.ggf", records)
    for line in (tmp_path / "a.ggf").read_bytes().splitlines():
        assert re.fullmatch(rb"\(;([A-Z]{1,2}\[[^\[\]]{0,255}\])+;\)", line)
        fields = dict(re.findall(r"([A-Z]+)\[(.*?)\]", line.decode()))
        assert fields.keys() == {"GM", "TI", "PB", "PW", "TY", "RE", "CO", "BO", "B", "W"}
        assert re.fullmatch(r"[-+]64\.000(:r)?", fields["RE"]) and fields["TY"] == "8"
    forfeit, agreed = read_games(tmp_path / "a.ggf")
    assert (forfeit.ending, forfeit.reason[:17]) == ("forfeit", "raised Error((1))")
    assert (agreed.reason, agreed.opening_plies, agreed.players[0]) == ("agreed score", 2, "a(1)\\")


def test_the_ggf_of_an_earlier_release_still_reads():
    forfeit, agreed = read_games(SAMPLES / "games-released.ggf")
    assert (forfeit.ending, forfeit.winner, forfeit.reason) == ("forfeit", 1, "played [a1]")
    assert (forfeit.players, forfeit.tags["XY"]) == (("a]b", "c\\"), "1")
    assert (agreed.winner, agreed.reason) == (0, "agreed score")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("F5d6C3     First line\nF5f6  Second / Other\n", ["First line", "Second / Other"]),
        ("f5 d6 c3 Parallel, d3 line\nf5 f6 X-square\n", ["Parallel, d3 line", "X-square"]),
        ('f5d6c3,"Été, 2"\nf5f6,Line1\n', ["Été, 2", "Line1"]),
        ("f5d6c3\nf5f6\t(Diagonal)\n", [None, "(Diagonal)"]),
        ("# game: othello\n37 43 18: Tiger\n37 45 - Cow\n", ["Tiger", "Cow"]),
        ("2\nf5d6c3 Tiger\n\nf5f6 Cow\n", ["Tiger", "Cow"]),
        ("2,,\nf5,d6,c3\nf5,f6,\n", [None, None]),
        ("2\n37 43 18\n37 45\n", [None, None]),
    ],
)
def test_an_opening_list_may_have_names_and_a_count(read, text, names):
    records = read(text)
    assert [record.moves for record in records] == [[F5, D6, C3], [F5, 45]]
    assert [record.tags.get("Opening") for record in records] == names


def test_a_count_may_stand_above_boards_but_one_move_is_no_count(read):
    assert [record.board for record in read(f"1\n{AFTER_F5};\n", "a.obf")] == [AFTER_F5]
    assert [r.moves for r in read("# moves: actions\n2\n40\n7\n", game="uttt")] == [[2], [40], [7]]


def test_moves_numbered_by_board_and_cell(read):
    expected = [uttt_env.position("uttt", moves).moves for moves in ("e5 f4 h2 e6", "e5 d6 b8 e4")]
    assert [record.moves for record in read("40,38,22,43\n40,42,58,37\n")] == expected
    assert read("# moves: 9*board + cell\n38")[0].moves == [32]
    assert read("38", game="uttt", numbering="actions")[0].moves == [38]
    end = random_game("uttt", 3)[-1]
    numbers = [9 * (a // 27 * 3 + a % 9 // 3) + a // 9 % 3 * 3 + a % 3 for a in end.moves]
    assert read(str(numbers))[0].moves == end.moves


@pytest.mark.parametrize("spelling", [str.upper, str.title, lambda name: name.replace("_", " ")])
def test_our_csv_with_its_header_retyped(read, tmp_path, spelling):
    record = GameRecord("othello", [F5], 0, "forfeit", "crashed", index=0, opening_plies=1)
    uttt_env.write_games(tmp_path / "a.csv", [replace(record, tags={"Board": "7"})])
    header, row = (tmp_path / "a.csv").read_text().splitlines()
    (loaded,) = read(f"{spelling(header)}\n{row}\n")
    assert loaded == record and list(loaded.tags.values()) == ["7"]


@pytest.mark.parametrize(
    ("column", "number"), [("result", 64), ("result", 2), ("winner", 4711), ("result", "1.0")]
)
def test_a_number_that_need_not_name_a_winner_is_let_be(read, column, number):
    assert read(f"{column},moves\n{number},{WIPE_OUT}")[0].winner == 0


def test_one_wrong_winner_costs_one_game(tmp_path):
    rows = [f"1,{WIPE_OUT}", f"-1,{WIPE_OUT}", f"1,{WIPE_OUT}", "-1,f5d6"]
    (tmp_path / "a.csv").write_text("\n".join(["winner,game_moves", *rows]))
    reader = read_games(tmp_path / "a.csv", skip_bad=True)
    assert [record.winner for record in reader] == [0, 0, 1]
    assert len(reader.problems) == 1 and "line 3" in reader.problems[0]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_csv_columns_become_tags(read, delimiter):
    rows = [
        ["My games"],
        [],
        ["#", "Note", "Moves", "Line"],
        ["", '"a,b;\nc"', "2", "f5 d6"],
        ["", "", "", ""],
        ["#2", "100%", "1", "C4"],
    ]
    first, second = read("".join(delimiter.join(row) + "\n" for row in rows), "a.csv")
    assert (first.moves, first.tags) == ([F5, D6], {"Note": "a,b;\nc", "Moves": "2"})
    assert (second.moves, second.tags) == ([C4], {"#": "#2", "Note": "100%", "Moves": "1"})


@pytest.mark.parametrize("header", ["", "moves\n"])
@pytest.mark.parametrize("line", ["#DIV/0!", "#N/A", '"#NAME?"', "f5,d6,#REF!,d3"])
def test_a_spreadsheets_error_value_is_a_bad_line_and_no_comment(read, header, line):
    text = f"{header}f5d6\n{line}\n# #N/A is a remark here\nc4\n"
    with pytest.raises(InputError, match=f"line {2 + bool(header)}: Cannot read a move"):
        read(text)
    assert [record.moves for record in read(text, skip_bad=True)] == [[F5, D6], [C4]]


def test_a_line_may_start_with_any_number_of_spaces(read):
    assert read(" " * 5000 + "f5d6")[0].moves == [F5, D6]


def test_a_header_may_have_a_line_break_in_a_cell(read):
    (record,) = read('moves,"time\nleft"\nf5d6,3\n')
    assert (record.moves, record.tags) == ([F5, D6], {"time\nleft": "3"})


def test_csv_with_numbers_boards_and_games(read):
    assert read('id,actions\n1,"[37, 43]"')[0].moves == [F5, D6]
    assert read(f"board,moves\n{AFTER_F5},d6")[0].board == AFTER_F5
    assert read("Opening plies,moves\n2.0,f5d6")[0].opening_plies == 2
    assert read("game,moves\nuttt-codingame,e5")[0].game == "uttt-codingame"
    assert read("game,board,moves\n12,3,f5 d6")[0].tags == {"game": "12", "board": "3"}


def test_a_move_list_is_still_one_whatever_its_name(read):
    for name in ("a.csv", "a.ggf", "a.sgf"):
        assert read("# game: othello,,\n# moves\n,,,\nf5, d6\n", name)[0].moves == [F5, D6]


@pytest.mark.parametrize("layout", ["{}", "[{}]"])
@pytest.mark.parametrize("separator", [" ", ", ", "\t"])
@pytest.mark.parametrize("game", ["uttt", "othello"])
def test_action_numbers(read, game, separator, layout):
    moves = random_game(game, 1)[-1].moves
    (record,) = read(layout.format(separator.join(map(str, moves))))
    assert (record.game, record.moves) == (game, moves)


def by_board(action):
    return action // 27 * 3 + action % 9 // 3, action // 9 % 3 * 3 + action % 3


@pytest.mark.parametrize("ending", [" {}", ",{:+d}", "\t{:.1f}", ": {:+.2f}"])
@pytest.mark.parametrize("size", [1, 14])
def test_moves_may_end_in_a_signed_result_or_margin(read, ending, size):
    ends = [random_game("othello", seed)[-1] for seed in range(6)]
    numbers = [size * {0: 1, 1: -1, None: 0}[end.winner] for end in ends]
    for spelled in (lambda end: "".join(map(end.action_name, end.moves)), lambda end: end.moves):
        lines = [f"{spelled(end)}{ending.format(n)}" for end, n in zip(ends, numbers, strict=True)]
        found = read("\n".join(lines))
        assert [(r.moves, r.winner) for r in found] == [(end.moves, end.winner) for end in ends]


def test_an_unsigned_last_number_among_results_is_not_taken_for_a_move(read):
    end = first_game("uttt", lambda end: end.winner == 1)
    with pytest.raises(InputError, match="line 2: Its last number may be a move"):
        read(f"{end.moves} -1\n40 30 1", game="uttt")


@pytest.mark.parametrize("layout", ["lines", "a column", "a column for each", "no index"])
@pytest.mark.parametrize("spelled", [by_board, lambda action: divmod(action, 9), float])
def test_numbers_as_pandas_saves_them(read, layout, spelled):
    games = [random_game("uttt", seed)[-1].moves for seed in range(3)]
    lists = [list(map(spelled, moves)) for moves in games]
    padded = [[*moves, *[""] * (81 - len(moves))] for moves in lists]
    rows = {
        "lines": lists,
        "a column": [["", "history"], *enumerate(lists)],
        "a column for each": [["", *range(81)], *([n, *row] for n, row in enumerate(padded))],
        "no index": [range(81), *padded],
    }[layout]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    assert [record.moves for record in read(text.getvalue(), game="uttt")] == games


def test_numpy_arrays_in_a_cell(read):
    assert read('actions,id\n"[37 43\n 18 19 26]",1')[0].moves == [F5, D6, C3, D3, C4]
    assert read('id,actions\n1,"[np.int64(37), np.int64(43)]"')[0].moves == [F5, D6]
    assert read('note,moves\n"a\nb",f5d6')[0].tags == {"note": "a\nb"}


def test_a_stated_numbering_settles_two_readings(read):
    with pytest.raises(InputError, match="'# moves: row col' or '# moves: board cell'"):
        read("(1, 2)", game="uttt")
    assert read("(1, 2)", game="uttt", numbering="row col")[0].moves == [11]
    assert read("(1, 2)", game="uttt", numbering="board cell")[0].moves == [5]
    assert read("# Moves: (Board, Cell)\n1 2")[0].moves == [5]
    with pytest.raises(InputError, match="as actions, not row col"):
        read("# moves: actions\n1 2", numbering="row col")
    with pytest.raises(InputError, match="numbering 'cells'"):
        read("1 2", numbering="cells")


def test_rows_and_columns(read):
    for text in (
        "4 4, 3 5, 0 8",
        "4 4 3 5 0 8",
        "-1 -1, 4 4, 3 5, 0 8",
        "[(4, 4), (3, 5), (0, 8)]",
    ):
        assert read(text)[0].moves == [40, 32, 8]
    assert read("# moves: row col\n0 1")[0].moves == [1]
    assert read("# moves: actions\n0 1")[0].moves == [0, 1]


def test_rows_and_columns_need_their_rules_named_where_that_matters(read):
    end = first_game(
        "uttt-codingame",
        lambda end: end.winner != uttt_env.position("uttt", end.moves).winner,
    )
    text = ", ".join(f"{action // 9} {action % 9}" for action in end.moves)
    assert read(f"# game: uttt-codingame\n{text}")[0].winner == end.winner
    with pytest.raises(InputError, match="a draw in uttt, and a win in uttt-codingame"):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 1", "'# moves: actions' or '# moves: row col'"),
        ("37", "'# game: othello' or '# game: uttt'"),
        ("4 4\n3 5\n0 8\n", "a move on each line"),
        ("37 43 99", "legal moves in no way.*numbering="),
        ("# game: othello\n# moves: actions\n37 43 99", "99 is not an action"),
        ("# game: uttt\n38", r"more than one way.*actions' or '# moves: 9\*board\+cell'"),
        ("# game: uttt\n# moves: row col\n4 4, 3 5, 0", "a pair 'row col'"),
        (f"{AFTER_F5}; 43", "Put a % before these numbers.*numbering="),
        (f"{AFTER_F5}; D6; F6; F4;", "played, or moves to choose from"),
        (f"{AFTER_F5};D6A1", "a1 is illegal"),
        (f"{AFTER_F5};D6C3Z", "Cannot read a move"),
        ('[Round "1"]\n1. f5 (1. c4', "variation is never closed"),
        ('[FEN "8/8/8/3ppp3/3Pp3/8/8/8 w"]', "8 rows of 8"),
        ('[Variant "anti"]\n1. f5', "Unknown game 'anti'"),
        (ggf("f5", before="TY[8a]"), "another game"),
        (ggf("f5", before="TY[10]"), "another game"),
        (ggf("f5", before="BO[6 ------]"), "only 8x8"),
        (ggf("f5", first="W"), r"W\[f5\] is out of turn"),
        (ggf(WIPE_OUT, before="RE[-2]"), "given as -2, but the game ends 64-0"),
        (ggf("f5")[:-4], "Expected a whole game"),
        ("(;GM[Amazons]B[f5];)", "'Amazons', not of Othello"),
        ("winner,moves\n1,f5d6", "# result: margin"),
        (f"winner,moves\nwhite,{WIPE_OUT}", "given as white"),
        (f"winner,moves\n-1,{WIPE_OUT}", "winner is given as -1"),
        (
            f"result,moves\n1,{WIPE_OUT}\n0,{WIPE_OUT}\n1,{WIPE_OUT}",
            "line 3: The result is given as 0",
        ),
        (f"{WIPE_OUT} -1", "given as -1, but the game ends 64-0"),
        (f"{WIPE_OUT} 0-1", "given as 0-1, but the game ends 64-0"),
        ("f5d6c3 +2", "not played out.*# result: margin"),
        ("result,winner,moves\n40-24,white,f5d6", "given as white, but the game ends 1-0"),
        ("result,winner,moves\n40-24,-1,f5d6", "winner is given as -1"),
        ("result,winner,moves\n-1,black,f5d6", "result is given as -1"),
        ("3\nf5d6\nf5f6\n", "number of games as 3, but 2 follow"),
        ("f5 d6 cc d3 c4 Tiger\nf5 f6 Cow\nf5 f4 Parallel", "line 1: Cannot read a move"),
        ("f5 d6 dd3 Tiger\nf5 f6 Cow\nf5 f4 Parallel", "line 1: Cannot read a move"),
        ("# game: othello\n# moves: 9*board+cell\n37", "no small boards"),
        ("40\n38\n22\n", "a move on each line"),
        ('[Forfeit "late"]\n[Result "1-0"]\n1. f5 d6', "given as 1-0, but the game ends 0-1"),
        ('[Round "1"]\n1. f5 * [Round "2"] 1. c4', "Cannot read a move"),
        ('[OpeningPlies "3"]\n1. f5 d6', "from 0 to 2"),
        ('[Round "1"]\n1. f5 d6 {oops 2. c3\nd3 {fine} *', "oops.* is never closed"),
        (ggf("f5/0/1W[d6"), r"A \] is missing"),
        ("winner,game_moves\n(1),f5d6", "# result: margin"),
        ('[\n{"moves": "f5"}\n]', "JSON other than a match log"),
        ("id,moves\n1,f5,d6", "3 cells"),
        ("id,moves\n1,f5d6\ntotal,", "no moves"),
        ('moves,note\nf5,"a\nc4,b\n', "quotes"),
        ("id,played,best\n1,f5d6,f5f6", "'played' and 'best'"),
        ("1,1,f5d6\n2,1,f5f6\n", "If this is a CSV file"),
        ("(;FF[4]GM[2]SZ[8];B[f5])", "is SGF, which cannot be read.*PGN, GGF"),
        ('{"moves": "f5d6"}', "JSON other than a match log"),
        ("PK\x03\x04", "zip"),
    ],
)
def test_a_refusal_names_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "template", ["{}\n", '[Round "1"]\n{}\n', "id,moves\n1,{}\n", "(;B[f5]C[{}];)\n", "log"]
)
def test_a_line_that_is_too_long_costs_one_game(tmp_path, template, monkeypatch):
    if template == "log":
        monkeypatch.setattr("uttt_env.games.formats.match_log.MAX_LINE", 100_000)
        header, game = (SAMPLES / "match-v1.jsonl").read_text().splitlines(keepends=True)[:2]
        text = header + game + json.dumps("x" * 300_000) + "\n" + game
    else:
        text = "".join(template.format(moves) for moves in ("f5d6", "f5" * 150_000, "f5f6"))
    (tmp_path / "games").write_text(text)
    reader = read_games(tmp_path / "games", skip_bad=True)
    assert (len(list(reader)), reader.skipped) == (2, 1)
    assert "longer than 100,000" in reader.problems[0]


@pytest.mark.slow
@pytest.mark.parametrize("start", ["", '[a "b"]\n', "(;", "id,moves\n", f"{AFTER_F5};", "4 4 "])
def test_no_repeated_text_is_slow(tmp_path, start):
    began = time.process_time()
    for filler in ("[", "(", "(;", " x", "1 ", '"', "\\", "A", "a,", "-", "; "):
        (tmp_path / "games").write_text(start + filler * (90_000 // len(filler)) + "?")
        with contextlib.suppress(InputError):
            list(read_games(tmp_path / "games", skip_bad=True))
    assert time.process_time() - began < 20


NAMES = st.text(st.sampled_from("aZé高 \t[]{}();,'\"\\=-+#%"), max_size=6).map(str.strip)


@st.composite
def records(draw, game):
    positions = random_game(game, draw(st.integers(0, 20)))
    start = draw(st.sampled_from([0, 0, 5, 20]))
    stop = draw(st.just(len(positions) - 1) | st.integers(start + 1, len(positions) - 1))
    end = positions[stop]
    record = GameRecord(
        game,
        end.moves[start:],
        board=positions[start].board_string() if start else None,
        players=(draw(NAMES), draw(NAMES)),
        opening_plies=draw(st.integers(0, stop - start)),
        tags=draw(
            st.dictionaries(st.sampled_from(["Site", "result", "black", "FEN", "x y"]), NAMES)
        ),
    )
    if end.is_over:
        return record
    endings = [
        {},
        {"winner": end.to_move},
        {"winner": 1 - end.to_move, "reason": "resigned"},
        {"winner": 0, "reason": "agreed score"},
        {"reason": "agreed draw"},
        {"winner": 1 - end.to_move, "ending": "forfeit", "reason": draw(NAMES)},
    ]
    return replace(record, **draw(st.sampled_from(endings)))


@pytest.mark.parametrize("suffix", ["pgn", "ggf", "csv", "tsv", "txt"])
@settings(max_examples=25)
@given(data=st.data())
def test_what_we_write_reads_back_the_same(tmp_path_factory, suffix, data):
    game = (
        "othello" if suffix == "ggf" else data.draw(st.sampled_from(["othello", "uttt-codingame"]))
    )
    written = data.draw(st.lists(records(game), min_size=1, max_size=2))
    if suffix == "txt":  # It holds moves and results alone.
        written = [
            replace(
                r,
                players=("", ""),
                opening_plies=0,
                reason=r.reason if r.reason == "agreed draw" else "",
            )
            for r in written
            if r.ending != "forfeit"
        ] or [GameRecord(game, [F5])]
    uttt_env.write_games(path := tmp_path_factory.getbasetemp() / f"written.{suffix}", written)
    loaded = list(read_games(path))
    if suffix == "ggf":
        written = list(map(with_round_brackets, written))
    assert [replace(record, index=None) for record in loaded] == written
    if suffix != "txt":
        assert [r.tags.get("Site", "") for r in loaded] == [r.tags.get("Site", "") for r in written]


def with_round_brackets(record):
    def rounded(text):
        return text.replace("[", "(").replace("]", ")")

    tags = {name: rounded(text) for name, text in record.tags.items()}
    players = tuple(map(rounded, record.players))
    return replace(record, players=players, reason=rounded(record.reason), tags=tags)


def test_a_game_that_is_cut_down_does_not_keep_its_result(tmp_path):
    whole = next(read_games(SAMPLES / "games.pgn"))
    opening = replace(whole, moves=whole.moves[:8], winner=None, ending="unfinished")
    uttt_env.write_games(tmp_path / "book.pgn", [opening])
    assert next(read_games(tmp_path / "book.pgn")) == opening


def test_a_spreadsheet_runs_nothing_that_we_write(tmp_path):
    record = GameRecord("othello", [D6], board=AFTER_F5, players=("=1+1", "@a"), tags={"+b": "-c"})
    uttt_env.write_games(tmp_path / "a.csv", [record])
    with (tmp_path / "a.csv").open(newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith((*"=+-@",))]
    assert next(read_games(tmp_path / "a.csv")).tags == record.tags


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    for name, cause in [("a.ggf", "only Othello"), ("a.sgf", "written as .pgn, .ggf")]:
        with pytest.raises(InputError, match=cause):
            uttt_env.write_games(tmp_path / name, [GameRecord("uttt", [40])])
    assert not list(tmp_path.iterdir())
