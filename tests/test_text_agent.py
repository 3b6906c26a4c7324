"""Players that answer in words: their prompts, replies, pace, and what is kept of them."""

import dataclasses
import pickle
import re
import signal
import subprocess
import sys
import threading
import time

import gymnasium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES

import baselines
import uttt_env
from baselines.reports.viewer import encode, replay_of
from uttt_env import AgentError, GameRecord, InputError, TextAgent, read_games, write_games
from uttt_env.agents.replies import move_in
from uttt_env.agents.text import MAX_REPLY
from uttt_env.games.description import GAMES
from uttt_env.games.record import MAX_COMMENT

START = uttt_env.position("othello")  # The legal moves are d3, c4, f5 and e6.
NASTY = ' [%end] {a1} } &#125; ; "x"\r\n\n[Black "b"]\n% é象\u202e</script><b>\\'


def offered(prompt):
    return re.search("legal moves: (.*)", prompt)[1].split(", ")


def first_legal(prompt):
    return f"Move: {offered(prompt)[0]}"


def second_try(prompt):
    return first_legal(prompt) if "cannot be used" in prompt else "Hmm."


def match(agent, opponent="random", game="tic-tac-toe", **options):
    return baselines.evaluate(agent, opponent, game=game, progress=False, **options)


class Counted:
    """Counts its calls, and the most that were ever under way at once."""

    def __init__(self, ask=first_legal):
        self.ask, self.calls, self.now, self.most = ask, 0, 0, 0
        self.lock = threading.Lock()

    def __call__(self, prompt):
        with self.lock:
            self.calls, self.now = self.calls + 1, self.now + 1
            self.most = max(self.most, self.now)
        try:
            return self.ask(prompt)
        finally:
            with self.lock:
                self.now -= 1


@pytest.mark.parametrize(
    "reply",
    [
        "f5",
        " F5.\n",
        "**F5**",
        "```\nf5\n```",
        "\uff46\uff15",
        "f5 looks strong to me.",
        "f5, so that they have to pass soon",
        "d3 and c4 are weak, e6 too.\n\n**Move:** `F5`",
        "### Final answer\n**f5**",
        "Move: d3\nNo, that is weak.\nMove: f5",
        "Move: f5\nIt flips e5, and prepares c4.",
        "I considered d3 and e6, but I'll play f5.",
        "I play f5 because it takes c4 away.",
        "If I play d3 they take c3. My move is f5!",
        "Last move: d3. Their move: c4. My move: f5",
        '{"reason": "d3 and c4 are weak", "move": "f5"}',
        r"Not d3. So $\boxed{\text{f5}}$",
        "c4? <move>f5</move>",
        "<think>I play d3. Move: d3</think>f5 it is",
    ],
)
def test_the_move_is_read_from_a_chatty_reply(reply):
    assert START.action_name(move_in(reply, START)) == "f5"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("", "no move"),
        ("I resign", "no move"),
        ("f55 or af5", "no move"),
        ("<think>Move: f5", "no move"),
        ("Both d3 and f5 are good.", r"several moves \(d3, f5\)"),
        ("Move: d3 or f5", "several"),
        ("Move: d3, f5", "several"),
        ("My options:\nd3\nf5", "several"),
        ("- d3\n- f5", "several"),
        ("I play d3. Actually, f5 is better.", "several"),
        ("I play d3. I play f5.", "several"),
        ("Either d3 or a1.", "several"),
        ("f5 is good. Move: a1", "a1 is not a legal move"),
        ("Move: z9", "z9 is not a legal move"),
        ("PASS", "pass is not a legal move"),
        ("I pass, though f5 is there", "pass is not a legal move"),
        ("I must not play f5.", "does not say"),
        ("The opponent threatens f5.", "does not say"),
        ("If I play f5, I lose.", "does not say"),
    ],
)
def test_no_move_is_guessed(reply, reason):
    with pytest.raises(InputError, match=reason):
        move_in(reply, START)


@pytest.mark.parametrize("game", GAMES)
def test_the_prompt_has_the_rules_the_board_and_the_moves(game):
    position = uttt_env.position(game)
    position = position.play(position.legal_actions()[0])
    prompt = TextAgent(first_legal).prompt_for(position)
    assert len(GAMES[game].rules_text) > 100 and GAMES[game].rules_text in prompt
    assert str(position) in prompt
    assert list(map(position.parse_action, offered(prompt))) == list(position.legal_actions())


def test_the_prompt_can_be_replaced():
    template = TextAgent(str, prompt='{moves} as {"move": ...}')
    assert template.prompt_for(START) == 'd3, c4, f5, e6 as {"move": ...}'
    assert TextAgent(str, prompt=lambda position: "f5").act(START) == START.parse_action("f5")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ask": "gpt"}, "function"),
        ({"ask": len}, "must return text"),
        ({"retries": -1}, "retries"),
        ({"concurrency": 0}, "concurrency"),
        ({"prompt": "{bord}"}, "board"),
        ({"prompt": "Your move?"}, "must show the position"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(InputError, match=cause):
        TextAgent(**{"ask": first_legal} | options).act(START)


def test_it_is_asked_again_with_the_reason():
    prompts, replies = [], iter(["a1", "f5 " * MAX_REPLY, None, "f5"])
    agent = TextAgent(lambda prompt: prompts.append(prompt) or next(replies), retries=3)
    assert agent.act(START) == START.parse_action("f5")
    reasons = ["a1 is not a legal move", "longer than 200,000 characters", "names no move"]
    assert all(reason in prompt for reason, prompt in zip(reasons, prompts[1:], strict=True))


def test_it_forfeits_after_its_retries_and_keeps_what_it_said():
    ask = Counted(lambda prompt: "I like chess.")
    with pytest.warns(UserWarning, match="FORFEITED"):
        result = match(TextAgent(ask), games=4)
    assert (ask.calls, result.forfeits_by_side, result.retries_by_side) == (12, (4, 0), (8, 0))
    for record in result.records:
        assert record.comments[len(record.moves)].count("I like chess.") == 3
        assert "names no move" in record.reason


def test_a_rating_and_a_tournament_count_the_retries():
    ask, options = Counted(second_try), {"game": "tic-tac-toe", "progress": False}
    rating = baselines.rate(TextAgent(ask), max_games=8, **options)
    assert rating.retries == ask.calls / 2 > 0 and "asked again" in str(rating)
    ask = Counted(second_try)
    players = {"model": TextAgent(ask), "a": "random", "b": "random"}
    assert baselines.tournament(players, games=2, **options).retries == {"model": ask.calls / 2}


def test_each_choice_costs_its_calls_and_a_log_keeps_them(tmp_path):
    ask, log = Counted(second_try), tmp_path / "log.jsonl"
    result = match("random", TextAgent(ask), game="othello-6x6", games=6, out=log)
    choices = forced = 0
    for record in result.records:
        turns = range(record.opening_plies + 1 - record.index % 2, len(record.moves), 2)
        asked = [ply for ply in turns if len(record.position(ply).legal_actions()) > 1]
        assert list(record.comments) == asked
        for ply in asked:
            assert record.comments[ply].endswith(record.position().action_name(record.moves[ply]))
        choices, forced = choices + len(asked), forced + len(turns) - len(asked)
    assert forced > 0
    assert (ask.calls, result.retries_by_side) == (2 * choices, (0, choices))
    assert re.search(rf"retries +0 +{choices}", str(result))
    assert result.to_dict()["retries"] == choices
    stored = sorted(read_games(log), key=lambda record: record.index)
    assert [(r.comments, r.retries) for r in stored] == [
        (r.comments, r.retries) for r in result.records
    ]


def test_reopening_a_log_costs_no_call(tmp_path):
    ask = Counted(second_try)
    options = {"games": 4, "out": tmp_path / "log.jsonl"}
    first, calls = match(TextAgent(ask), **options), ask.calls
    again = match(TextAgent(ask), **options)
    assert (ask.calls, again.retries) == (calls, first.retries)


class Remembers(uttt_env.Agent):
    def __init__(self):
        self.moves = 0

    def act(self, position, seed=0):
        self.moves += 1
        return position.legal_actions()[0]


def test_watching_an_opponent_wastes_no_call():
    ask = Counted()
    result = match(TextAgent(ask), Remembers, game="othello-6x6", games=6)
    assert ask.calls == sum(len(record.comments) for record in result.records)


TOOLS = {
    "match": lambda agent, **options: match(agent, games=12, **options),
    "rating": lambda agent, **options: baselines.rate(
        agent, game="tic-tac-toe", max_games=24, progress=False, **options
    ),
    "tournament": lambda agent, **options: baselines.tournament(
        [agent, "random", "mcts:10"], game="tic-tac-toe", games=6, progress=False, **options
    ),
}


@pytest.mark.parametrize("workers", [1, 6])
@pytest.mark.parametrize("tool", TOOLS)
def test_just_so_many_calls_are_under_way(tool, workers):
    enough = threading.Event()

    def wait_for_others(prompt):
        if ask.now == 4:
            time.sleep(0.002)  # for a fifth, if one could come
            enough.set()
        assert enough.wait(10)
        return first_legal(prompt)

    ask = Counted(wait_for_others)
    TOOLS[tool](TextAgent(ask, concurrency=4), workers=workers)
    assert ask.most == 4


def test_a_long_reply_holds_up_no_other_game():
    others_went_on = threading.Event()
    order = iter(range(1000))

    def ask(prompt):
        number = next(order)
        if number == 15:
            others_went_on.set()
        assert number or others_went_on.wait(10)
        return first_legal(prompt)

    assert match(TextAgent(ask, concurrency=2), games=12, workers=1).games == 12


def test_an_error_loses_no_finished_game(tmp_path):
    def fail_late(prompt):
        if ask.calls == 20:
            raise ConnectionError("out of credit")
        return first_legal(prompt)

    ask, log, replies = Counted(fail_late), tmp_path / "log.jsonl", 0
    with pytest.raises(AgentError, match="out of credit"):
        match(TextAgent(ask, concurrency=1), games=20, out=log)
    whole = match(TextAgent(Counted()), games=20).records
    finished = [r for r in whole if (replies := replies + len(r.comments)) < 20]
    assert list(read_games(log)) == finished and ask.calls == 20


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_a_reply(tmp_path):
    (tmp_path / "model.py").write_text(
        "import itertools, re, time\n"
        "calls = itertools.count()\n"
        "def ask(prompt):\n"
        "    if next(calls) == 20:\n"
        "        print('waiting', flush=True)\n"
        "        time.sleep(60)\n"
        "    return re.search('legal moves: (..)', prompt)[1]\n"
    )
    command = "match text:model.py:ask,concurrency=1 random --game tic-tac-toe --out log.jsonl"
    words = [sys.executable, "-m", "baselines.cli", *command.split()]
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("waiting" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            process.wait(20)
        finally:
            process.kill()
    assert len(list(read_games(tmp_path / "log.jsonl"))) >= 5


def test_the_spec(tmp_path):
    (file := tmp_path / "echoing.py").write_text("ask = str\nSHORT = 'Not {moves}. Move: e6'\n")
    agent = uttt_env.make_agent(f"text:{file}:ask,retries=0,concurrency=3,prompt=SHORT")
    assert (agent.retries, agent.concurrency) == (0, 3)
    assert str(agent) == f"text:{file}:ask,retries=0,prompt=SHORT"
    assert pickle.loads(pickle.dumps(agent)).act(START) == START.parse_action("e6")
    with pytest.raises(InputError, match="a file and a function"):
        uttt_env.make_agent(f"text:{file}")


def test_a_log_resumes_at_any_concurrency_but_not_with_another_prompt(tmp_path):
    (file := tmp_path / "first.py").write_text("def ask(prompt): return prompt[:2]\n")
    spec, options = f"text:{file}:ask,name=mine", {"games": 2, "out": tmp_path / "log.jsonl"}
    first = match(f"{spec},prompt={{moves}},concurrency=8", **options)
    assert match(f"{spec},prompt={{moves}},concurrency=2", **options).records == first.records
    with pytest.raises(InputError, match="mine"):
        match(f"{spec},prompt={{moves}}!", **options)


@pytest.mark.slow
def test_on_a_clock_it_keeps_its_comments_and_retries(tmp_path):
    (file := tmp_path / "wordy.py").write_text(
        "def ask(prompt):\n"
        "    move = prompt.rpartition('legal moves: ')[2][:2]\n"
        "    return f'Move: {move}' if 'cannot be used' in prompt else '\\u8c61 \"' * 5000\n"
    )
    here, apart = (match(f"text:{file}:ask", games=2, move_time=limit) for limit in (None, 30))
    assert apart.retries == here.retries > 0
    assert [each.comments for each in apart.records] == [each.comments for each in here.records]


def test_an_edited_file_plays_with_its_new_code(tmp_path):
    for word in ("Before", "After"):
        code = f"def ask(prompt): return '{word}. Move: ' + prompt.split('legal moves: ')[1][:2]"
        (file := tmp_path / "edited.py").write_text(code)
        replies = match(f"text:{file}:ask", games=2).records[0].comments
        assert word in str(replies)


def test_it_can_be_an_environments_opponent():
    ask = Counted()
    env = gymnasium.make("uttt_env/Othello-v0", opponent=TextAgent(ask))
    _, info = env.reset(seed=0)
    env.step(info["action_mask"].argmax())
    assert ask.calls >= 1


def game_with_a_pass():
    games = (uttt_env.position("othello-6x6").playout(seed) for seed in range(100))
    return GameRecord.from_position(next(each for each in games if 36 in each.moves))


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.data())
def test_any_comments_survive_pgn(tmp_path_factory, data):
    record, path = game_with_a_pass(), tmp_path_factory.getbasetemp() / "comments.pgn"
    texts = st.text() | st.text("{}[]&#;%\\\n 1a(") | st.sampled_from([NASTY, NASTY * 400])
    plies = st.integers(0, len(record.moves)) | st.just(record.moves.index(36))
    comments = data.draw(st.dictionaries(plies, texts, max_size=6))
    empty = GameRecord("othello", [], comments={0: NASTY})
    written = [dataclasses.replace(record, comments=comments), empty, record]
    write_games(path, written)
    assert [(r.moves, r.comments) for r in read_games(path)] == [
        (r.moves, r.comments) for r in written
    ]


def test_awkward_comments_survive_pgn(tmp_path):
    record = game_with_a_pass()
    comments = {0: NASTY, 1: "", record.moves.index(36): "a pass", len(record.moves): NASTY * 400}
    write_games(tmp_path / "games.pgn", [dataclasses.replace(record, comments=comments), record])
    assert [each.comments for each in read_games(tmp_path / "games.pgn")] == [comments, {}]


def test_other_programs_comments_go_to_the_move_before_them(tmp_path):
    (path := tmp_path / "club.pgn").write_text(
        '{The club}\n[Black "A"] {on a tag}\n[White "B"]\n\n'
        "1. f5! {the usual\nstart} d6 (1... f6 {diagonal} 2. e6) {one}{two}\n"
        "2. c3 * {adjourned}\n\n"
        '{Round 2}\n[Black "B"] 1. e6 {mirrored}\n'
    )
    assert [record.comments for record in read_games(path)] == [
        {0: "the usual start", 1: "one two", 2: "adjourned"},
        {0: "mirrored"},
    ]


@pytest.mark.parametrize("suffix", ["ggf", "csv", "txt"])
def test_other_formats_keep_the_moves(tmp_path, suffix):
    record = GameRecord("othello", [37, 43], comments={0: NASTY})
    write_games(tmp_path / f"games.{suffix}", [record])
    assert next(iter(read_games(tmp_path / f"games.{suffix}"))).moves == record.moves


@pytest.mark.parametrize("comments", [{3: "late"}, {0: 1}, {0: "x" * (MAX_COMMENT + 1)}, "text"])
def test_bad_comments_are_refused(tmp_path, comments):
    with pytest.raises(InputError, match="comment"):
        write_games(tmp_path / "games.pgn", [GameRecord("othello", [37, 43], comments=comments)])


def test_a_log_holds_the_longest_replies(tmp_path):
    agent = TextAgent(lambda prompt: f"{'象' * MAX_COMMENT}\n{first_legal(prompt)}")
    options = {"games": 2, "out": tmp_path / "log.jsonl"}
    comments = [record.comments for record in match(agent, **options).records]
    assert {len(text) for text in comments[0].values()} == {MAX_COMMENT}
    stored = sorted(read_games(options["out"]), key=lambda record: record.index)
    assert [record.comments for record in stored] == comments
    assert [record.comments for record in match(agent, **options).records] == comments


def test_stored_records_of_each_version():
    _, record = pickle.loads((SAMPLES / "position-and-record-v1.pickle").read_bytes())
    for old in (record, *read_games(SAMPLES / "match-v1.jsonl")):
        assert (old.comments, old.retries) == ({}, (0, 0))
    first = min(read_games(SAMPLES / "match-v2-comments.jsonl"), key=lambda record: record.index)
    assert first.comments[2].startswith("Hmm.\n[Refused") and first.retries[0] > 0


@pytest.mark.slow
def test_the_replay_shows_replies_as_text(tmp_path):
    record = GameRecord("othello", [37, 43], comments={0: "<b>a\nb", 1: "c", 2: "d"})
    assert encode([replay_of(record)])["games"][0]["remarks"] == ["", "<b>a\nb", "c\n\nd"]
    agent = TextAgent(lambda prompt: f"</script><b>bold\n{first_legal(prompt)}")
    match(agent, games=2).save(tmp_path / "match.html")
    page = (tmp_path / "match.html").read_text("utf-8")
    assert "bold\\nMove" in page and "<b>bold" not in page
