"""One damaged game costs that game alone, and the count of skipped games is true."""

import pytest

from uttt_env import read_games

GAMES = 5
TEMPLATES = {
    "csv": ("black,white,moves,note\n", 'b{0},"w, {0}",f5 d6 c3,"a ""b"""\n'),
    "tsv": ("note\tblack\tmoves\n", '"a note"\tb{0}\t"f5 d6 c3"\n'),
    "pgn": (
        "",
        '[Event "e"]\n[Black "b{0}"]\n[Result "*"]\n\n1. f5 {{a\nb}} d6 (1... f6) 2. c3 *\n\n',
    ),
    "ggf": ("", "(;GM[Othello]PB[b{0}]B[f5//1]W[d6//1]B[c3//1];)\n"),
    "one-line.ggf": ("", "(;GM[Othello]PB[b{0}]B[f5]W[d6]B[c3];) "),
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, name):
        (tmp_path / name).write_text(text)
        reader = read_games(tmp_path / name, skip_bad=True)
        return list(reader), reader.skipped

    return read_text


def damaged_forms(text, stray):
    """The text without one of its marks, or with a stray one beside it."""
    for place, character in enumerate(text):
        if character in '"[]{}();':
            yield text[:place] + text[place + 1 :]
        if character in ",\t " and place < len(text) - 1:
            yield text[: place + 1] + stray + text[place + 1 :]


@pytest.mark.parametrize("kind", TEMPLATES)
def test_a_missing_or_stray_mark_costs_at_most_its_own_game(read, kind):
    header, template = TEMPLATES[kind]
    games = [template.format(number) for number in range(GAMES)]
    for victim in (2, GAMES - 1):
        for damaged in damaged_forms(games[victim], "{" if kind == "pgn" else '"'):
            text = header + "".join([*games[:victim], damaged, *games[victim + 1 :]])
            records, skipped = read(text, f"games.{kind}")
            others = {f"b{number}" for number in range(GAMES) if number != victim}
            assert others <= {record.players[0] for record in records}, damaged
            assert all(record.moves == [37, 43, 18] for record in records), damaged
            assert len(records) + skipped == GAMES, damaged


@pytest.mark.parametrize("kind", ["csv", "ggf", "pgn"])
def test_a_damaged_first_game_costs_no_other(read, kind):
    header, template = TEMPLATES[kind]
    text = "".join(template.format(number) for number in range(GAMES))
    records, skipped = read(header + ('"' + text if header else text[1:]), f"games.{kind}")
    assert (len(records), skipped) == (GAMES - 1, 1)


def test_two_stray_quotes_do_not_hide_the_games_between_them(read):
    rows = [f"b{number},w,f5d6c3" for number in range(2000)]
    rows[10], rows[20], rows[30] = '"Al,w,f5d6c3', 'Bo",w,f5d6c3', '"Cy,w,f5d6c3'
    records, skipped = read("\n".join(["black,white,moves", *rows]), "games.csv")
    assert (len(records), skipped) == (1998, 2)


@pytest.mark.parametrize("later", ["{fine} 2. c3", "2. c3", "lost} 2. c3"])
def test_an_open_comment_joins_no_games(read, later):
    tails = ["{oops", "2. c5", "2. c5", later]
    text = "".join(f'[Black "b{n}"]\n1. f5 d6 {tail} *\n\n' for n, tail in enumerate(tails))
    records, skipped = read(text, "games.pgn")
    assert [record.players[0] for record in records[:2]] == ["b1", "b2"]
    assert len(records) + skipped == 4


@pytest.mark.parametrize(
    "comment", ['{as in\n[Event "x"]\nof 1985}', '{\n[Event "x"]\n1. c4 *\n}', "{a {-sign}"]
)
def test_a_closed_comment_may_hold_tags(read, comment):
    records, skipped = read(f'[Black "b"]\n1. f5 {comment} d6 *\n', "games.pgn")
    assert ([record.moves for record in records], skipped) == ([[37, 43]], 0)
