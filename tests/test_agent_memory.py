"""An agent that keeps something between moves gets the result of its author's own loop."""

import collections
import functools
import itertools
import random
import re
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import numpy as np
import pytest
from support import python

import baselines
import uttt_env
from baselines.engines.served import ServedPlayer
from uttt_env.agents.watch import Watch

GAME = "othello-6x6"
match = functools.partial(baselines.evaluate, game=GAME, games=12, progress=False)


def pick(position, turn):
    legal = position.legal_actions()
    return legal[turn % len(legal)]


class Counter(uttt_env.Agent):
    turn = 0

    def act(self, position, seed=0):
        self.turn += 1
        return pick(position, self.turn)


class LateCounter(uttt_env.Agent):
    """It keeps nothing in the first half of a game, and tidies up as a game begins."""

    def __init__(self):
        self.plan = []

    def act(self, position, seed=0):
        if len(position.moves) < 20:
            self.plan.clear()
        else:
            self.plan.append(0)
        return pick(position, len(self.plan))


class InItsClass(uttt_env.Agent):
    seen = collections.deque()  # noqa: RUF012

    def act(self, position, seed=0):
        if self.seen and len(position.moves) <= self.seen[-1]:
            self.seen.clear()
        self.seen.append(len(position.moves))
        return pick(position, len(self.seen))


class Dice(uttt_env.Agent):
    def __init__(self):
        self.rng = random.Random(0)

    def act(self, position, seed=0):
        return self.rng.choice(position.legal_actions())


def assert_own_loop(records, player_for_game, seat_of=lambda record: record.index % 2):
    assert len(records)
    for record in records:
        player = player_for_game()
        for ply in range(record.opening_plies, len(record.moves)):
            if (position := record.position(ply)).to_move == seat_of(record):
                assert player.act(position) == record.moves[ply]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("cls", [Counter, LateCounter, InItsClass, Dice])
def test_an_object_goes_from_game_to_game_and_a_class_is_made_afresh(cls, workers):
    InItsClass.seen.clear()
    records, own = match(cls(), "random", workers=workers).records, cls()
    assert_own_loop(records, lambda: own)
    assert_own_loop(match(cls, "random", workers=workers).records, cls)


def test_both_sides_may_have_a_memory():
    records, first = match(Counter(), LateCounter).records, Counter()
    assert_own_loop(records, lambda: first)
    assert_own_loop(records, LateCounter, lambda record: 1 - record.index % 2)


IN_A_FILE = {
    "attribute": "self.turn = turn = self.turn + 1",
    "class": "Player.turn = turn = Player.turn + 1",
    "global": "global turn; turn += 1",
}


def write_player(folder, kind, ending=""):
    file = folder / f"{folder.name}_player.py"
    file.write_text(
        "import uttt_env\nturn = 0\nclass Player(uttt_env.Agent):\n    turn = 0\n"
        f"    def act(self, position, seed=0):\n        {IN_A_FILE[kind]}\n"
        "        legal = position.legal_actions()\n"
        f"        return position.action_name(legal[turn % len(legal)])\n{ending}"
    )
    return file


@pytest.mark.parametrize("ending", ["", "agent = Player()"])
@pytest.mark.parametrize("kind", IN_A_FILE)
def test_each_game_of_a_spec_gets_a_fresh_player(tmp_path, kind, ending):
    spec = f"py:{write_player(tmp_path, kind, ending)}"
    with pytest.raises(uttt_env.InputError, match="keeps something"):
        baselines.exploit(spec, game="tic-tac-toe", progress=False)
    for _ in range(2):  # The second time checks the log, with a module that has been played in.
        result = match(spec, "random", out=tmp_path / "log")
        assert_own_loop(result.records, Counter)
        assert not result.notes
    assert_own_loop(match(spec, "random").records, Counter)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["attribute", "global"])
def test_an_isolated_player_is_fresh_in_each_game(tmp_path, kind):
    assert_own_loop(match(write_player(tmp_path, kind), "random", workers=2).records, Counter)


@pytest.mark.slow
def test_other_processes_keep_games_apart():
    with ProcessPoolExecutor(2) as executor:
        assert_own_loop(match(Counter, "random", executor=executor).records, Counter)
        assert_own_loop(match(LateCounter(), "random", executor=executor).records, LateCounter)


def test_a_rating_gives_each_game_a_fresh_player(tmp_path):
    baselines.rate(Counter, game=GAME, max_games=16, out=tmp_path, progress=False)
    logs = [list(uttt_env.read_games(log)) for log in tmp_path.glob("*.jsonl")]
    assert_own_loop(list(itertools.chain(*logs)), Counter)


@pytest.mark.parametrize("error", [TimeoutError, KeyboardInterrupt])
@pytest.mark.parametrize("has_memory", [False, True])
def test_an_error_loses_no_finished_game(tmp_path, error, has_memory):
    whole = match(lambda _, masks: masks.argmax(axis=1), "random", game="uttt", games=8).records
    longest = max(whole, key=lambda record: len(record.moves))
    last = max(ply for ply in range(len(longest.moves)) if ply % 2 == longest.index % 2)

    class Failing(uttt_env.Agent):
        def act(self, position, seed=0):
            if has_memory:
                self.last = position
            if position.moves == list(longest.moves[:last]):
                raise error
            return position.legal_actions()[0]

    with pytest.raises((uttt_env.AgentError, KeyboardInterrupt)):
        match(Failing(), "random", game="uttt", games=8, workers=1, out=tmp_path / "log")
    saved = {record.index for record in uttt_env.read_games(tmp_path / "log")}
    ended_before = {record.index for record in whole if len(record.moves) < last - 1}
    assert saved >= (set(range(longest.index)) if has_memory else ended_before)


def env_records(opponent, count):
    envs = gymnasium.make_vec("uttt_env/Othello6x6-v0", count, opponent=opponent, seat=0)
    _, info = envs.reset(seed=0)
    records = []
    for _ in range(60):
        *_, terminated, _, info = envs.step(info["action_mask"].argmax(axis=1))
        records += [envs.get_attr("last_record")[row] for row in np.flatnonzero(terminated)]
    return records


@pytest.mark.parametrize("cls", [Counter, LateCounter])
def test_each_episode_gets_a_fresh_opponent(cls):
    assert_own_loop(env_records([cls, cls], 5), cls, lambda _: 1)
    own = cls()
    assert_own_loop(env_records(cls(), 1), lambda: own, lambda _: 1)


@pytest.mark.parametrize(("opponent", "cause"), [(Counter(), "self.turn"), (InItsClass, "seen")])
def test_a_vector_environment_refuses_what_it_cannot_keep_apart(opponent, cause):
    with pytest.raises(uttt_env.InputError, match=f"{cause}.*its class"):
        env_records(opponent, 3)


def test_two_environments_cannot_share_an_object_with_a_memory():
    opponent = Counter()
    envs = [gymnasium.make("uttt_env/Othello6x6-v0", opponent=opponent, seat=1) for _ in range(2)]
    masks = [env.reset(seed=0)[1]["action_mask"] for env in envs]
    with pytest.raises(uttt_env.InputError, match="Pass its class"):
        envs[0].step(masks[0].argmax())


def test_tools_that_ask_about_any_position_use_fresh_players_or_refuse():
    class FirstMove(uttt_env.Agent):
        def act(self, position, seed=0):
            return pick(position, 1)

    test = functools.partial(
        baselines.endgame_accuracy, game=GAME, positions=10, empties=6, progress=False
    )
    assert test(Counter).discs_lost == test(FirstMove).discs_lost
    with pytest.raises(uttt_env.InputError, match="Pass its class"):
        test(Counter())
    with pytest.raises(uttt_env.InputError, match=r"keeps something between moves \(self.turn\)"):
        baselines.exploit(Counter, game="tic-tac-toe", progress=False)


def test_self_play_gives_each_side_a_fresh_player():
    class ByPly(uttt_env.Agent):
        def act(self, position, seed=0):
            return pick(position, 1 + max(0, len(position.moves) - 4) // 2)

    play = functools.partial(baselines.self_play, game=GAME, games=3, opening_plies=4)
    assert np.array_equal(play(Counter)["policies"], play(ByPly)["policies"])
    with pytest.raises(uttt_env.InputError, match="Pass its class"):
        play(Counter())


def test_a_served_player_sees_the_forced_moves_that_were_made_for_it():
    served, own = ServedPlayer(Counter, GAME, 0), Counter()
    position, skipped = served.start, []
    while not position.is_over:
        if position.to_move:
            move = position.legal_actions()[0]
        else:
            move = own.act(position)
            skipped.append(len(position.legal_actions()) == 1)
            assert skipped[-1] or served.move(position) == move
        position = position.play(move)
    assert any(skipped)


def test_a_served_player_is_fresh_in_each_game():
    served = ServedPlayer(Counter, GAME, 0)
    for _ in range(2):
        position, own = served.start, Counter()
        for _ in range(5):
            move = own.act(position)
            assert served.move(position) == served.move(position) == move
            position = position.play(move)
            position = position.play(position.legal_actions()[0])


class Slotted:
    __slots__ = ("count",)


def closure():
    count = 0

    def step(_=None):
        nonlocal count
        count += 1

    return step


@pytest.mark.parametrize(
    ("held", "change"),
    [
        ({"a": [{1}]}, lambda held: held["a"][0].add(2)),
        ((np.zeros(9),), lambda held: held[0].fill(1)),
        (np.zeros(10**6), lambda held: held.put(5, 1)),
        ({key: [0] for key in range(2000)}, lambda held: held[1999].append(1)),
        (Slotted(), lambda held: setattr(held, "count", 1)),
        (closure(), lambda held: held()),
        (bytearray(2), lambda held: held.append(1)),
        ([np.zeros(2)], lambda held: held.__setitem__(0, np.ones(2))),
        ([].append, lambda held: held(1)),
    ],
)
def test_the_watch_sees_a_change_anywhere(held, change):
    (agent := Counter()).held = held
    watch = Watch(agent)
    assert not (watch.hidden or watch.quick_change() or watch.slow_change())
    change(held)
    assert watch.quick_change() or watch.slow_change()


WORTHS, STYLE = np.arange(37), Counter


def test_an_array_in_a_global_does_not_make_a_memory_shared():
    class WithTable(Counter):
        def act(self, position, seed=0):
            return WORTHS[super().act(position)]

    assert_own_loop(env_records(WithTable, 3), Counter, lambda _: 1)


def test_the_watch_goes_by_the_globals_that_the_code_uses(monkeypatch):
    class Styled(uttt_env.Agent):
        def act(self, position, seed=0):
            return STYLE().act(position.play(position.moves[-1]))

    monkeypatch.setitem(globals(), "moves", (move for move in range(9)))
    watch = Watch(Styled())
    assert not watch.hidden
    monkeypatch.setitem(globals(), "STYLE", Dice)
    assert watch.quick_change().place == "the global STYLE"


def test_a_move_may_create_a_global_that_is_named_like_a_builtin():
    names = {"__name__": "__main__"}
    exec("def move():\n    global round\n    round = 1", names)
    watch = Watch(names["move"])
    names["move"]()
    assert watch.quick_change().place == "the global round"


def test_what_cannot_be_looked_into_counts_as_memory():
    (agent := Counter()).moves = (move for move in range(9))
    assert "self.moves, a generator" in Watch(agent).hidden.place


def test_a_library_installed_outside_site_packages_is_not_the_users_code(tmp_path):
    for file in ("target/lib.py", "target/lib-1.dist-info", "helpers/mine.py"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    code = (
        f"import sys; sys.path += [{str(tmp_path / 'target')!r}, {str(tmp_path / 'helpers')!r}]\n"
        "import lib, mine; from uttt_env.agents.users_code import is_users\n"
        "print(is_users('lib', []), is_users('mine', []))"
    )
    assert python(code).split() == ["False", "True"]
    assert python(code, cwd=tmp_path / "target").split() == ["True", "True"]


def test_ordinary_helpers_are_no_memory():
    torch = pytest.importorskip("torch")

    class Helped(uttt_env.Agent):
        search, pattern = uttt_env.make_agent("mcts:10"), re.compile("a")
        net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3)).eval()

        @staticmethod
        @functools.cache
        def worth(action):
            return action

        def act(self, position, seed=0):
            self.net(torch.ones(1, 3)), self.worth(seed), random.random(), np.random.rand()
            return self.search.act(position, seed)

    assert env_records(Helped(), 2)
