import gymnasium
import numpy as np
import pytest
from support import IDS, command, first_legal, match, needs
from test_stock_vectors import plain

import baselines
import uttt_env

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::uttt_env.IllegalMoveWarning")]


@pytest.fixture(scope="module")
def sb3():
    needs("sb3_contrib")
    return needs("baselines.sb3")


def learn(env, callback=None, **options):
    """Take learning steps, and return the model and the outcomes of its episodes."""
    model = needs("sb3_contrib").MaskablePPO(
        "MlpPolicy", env, n_steps=64, n_epochs=1, seed=0, **options
    )
    model.set_logger(needs("stable_baselines3.common.logger").configure(format_strings=["csv"]))
    before, outcomes = model.policy.parameters_to_vector(), []

    def note(values, _):
        outcomes.extend(info["outcome"] for info in values["infos"] if "outcome" in info)
        return True

    convert = needs("stable_baselines3.common.callbacks").ConvertCallback
    model.learn(128 * model.n_envs, callback=[convert(note), *filter(None, [callback])])
    assert (model.policy.parameters_to_vector() != before).any()
    assert outcomes and "forfeit" not in outcomes
    return model, outcomes


@pytest.mark.parametrize("game", ["uttt", "othello"])
def test_the_native_vec_env_with_the_cnn_and_the_callback(sb3, game, tmp_path, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))
    env, callback = sb3.BoardVecEnv(game, 8), sb3.ScoreCallback(game, every=500, games=20)
    model, outcomes = learn(env, callback, policy_kwargs={"features_extractor_class": sb3.BoardCNN})
    assert [episode["r"] for episode in model.ep_info_buffer] == [
        {"win": 1, "draw": 0, "loss": -1}[o] for o in outcomes
    ]
    assert [steps for steps, _ in callback.history] == [504, 1008]
    logged = np.genfromtxt(tmp_path / "progress.csv", delimiter=",", names=True)["evalscore_low"]
    assert logged == pytest.approx([result.score_interval[0] for _, result in callback.history])
    env.env_method("set_opponent", model)
    model.learn(512)


@pytest.mark.parametrize("kind", ["plain", "DummyVecEnv", "SubprocVecEnv"])
def test_sb3s_own_ways_to_make_environments(sb3, kind):
    if kind == "plain":
        env = gymnasium.make(IDS["uttt"])
    else:
        vec_env = getattr(needs("stable_baselines3.common.vec_env"), kind)
        make = needs("stable_baselines3.common.env_util").make_vec_env
        env = make(
            f"uttt_env:{IDS['othello']}", 2, vec_env_cls=vec_env, env_kwargs={"opponent": "mcts:5"}
        )
    try:
        learn(env)
    finally:
        env.close()


def test_sb3s_checker(sb3, game):
    with pytest.warns(UserWarning):  # It steps unmasked actions.
        needs("stable_baselines3.common.env_checker").check_env(gymnasium.make(IDS[game]))


def test_a_model_plays_as_it_predicts_and_knows_its_game(sb3, tmp_path):
    model, _ = learn(
        sb3.BoardVecEnv("uttt", 2), policy_kwargs={"features_extractor_class": sb3.BoardCNN}
    )
    model.save(tmp_path / "model")

    def predict(observations, masks):
        return model.predict(observations, action_masks=masks, deterministic=True)[0]

    greedy, *others, sampled = (
        [record.moves for record in match(side, "random", games=10).records]
        for side in (
            predict,
            model,
            f"sb3:{tmp_path}/model.zip",
            f"sb3:{tmp_path}/model,sample=true",
        )
    )
    assert others == [greedy, greedy] and sampled != greedy
    with pytest.raises(uttt_env.InputError, match="another game"):
        match(model, "random", game="othello")
    (tmp_path / "broken.zip").write_bytes((tmp_path / "model.zip").read_bytes()[:999])
    for name, cause in [
        ("broken.zip", "not a Stable-Baselines3 model"),
        ("absent.zip", "No such file"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            uttt_env.make_agent(f"sb3:{tmp_path / name}")


def test_a_model_with_no_masking_of_its_own_is_masked(sb3):
    model = needs("stable_baselines3").DQN(
        "MlpPolicy", gymnasium.make(IDS["othello"]), buffer_size=1
    )
    assert match(model, "random", game="othello", games=4).forfeits == 0


def test_the_ppo_recipe_runs_resumes_and_leaves_no_temporary_folder(sb3, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    out, seen = tmp_path / "run", []
    spec = command("train", "ppo", "--game", "othello", "--steps", 8192, "--out", out).stdout
    assert match(spec.split()[-1], "random", game="othello", games=4).forfeits == 0
    assert not list(tmp_path.glob("SB3*"))

    (out / "checkpoint.pt").unlink()  # Version 0.2 left only the model and the curve.
    before = np.random.get_state()[1].tolist(), needs("torch").get_rng_state().tolist()
    baselines.train_ppo("othello", out, steps=16384, callback=seen.append, progress=False)
    assert before == (np.random.get_state()[1].tolist(), needs("torch").get_rng_state().tolist())
    assert [each["steps"] for each in seen] == [16384] and "train/value_loss" in seen[0]
    state = needs("torch").load(out / "checkpoint.pt")["parts"]["optimiser"]["state"]
    assert state[0]["step"] == 2 * 16
    curve = np.genfromtxt(out / "curve.csv", delimiter=",", names=True)
    assert curve["steps"].tolist() == list(baselines.checkpoints(out)) == [8192, 16384]


def test_a_comma_in_an_opponents_name_leaves_the_csv_log_whole(sb3, tmp_path, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))
    env = sb3.BoardVecEnv("othello", 2, opponent=["random", "mcts:5,c=1.2"])
    learn(env, sb3.LeagueCallback(uttt_env.League(env)))
    header, *rows = (
        line.split(",") for line in (tmp_path / "progress.csv").read_text().splitlines()
    )
    assert "league/score/mcts:5;c=1.2" in header and {len(row) for row in rows} == {len(header)}


def ours_and_stock(sb3, **options):
    options = {"opponent": ["random", first_legal], "opening_plies": 2, **options}
    monitor = needs("stable_baselines3.common.monitor").Monitor
    stock = needs("stable_baselines3.common.vec_env").DummyVecEnv(
        [lambda: monitor(gymnasium.make(IDS["othello"], **options))] * 3
    )
    return sb3.BoardVecEnv("othello", 3, **options), stock


def play(env):
    """All that it returns and keeps, until each game has ended at least once."""
    results = [env.reset(), list(env.unwrapped.reset_infos)]
    for _ in range(45):
        step = env.step(np.argmax(env.env_method("action_masks"), axis=1))
        for info in step[3]:
            info.pop("is_success", None)  # This is ours alone.
        results += [step, list(env.unwrapped.reset_infos)]
    return plain([results, env.env_method("last_record"), env.get_attr("position", [2, 0])])


def options_of_each(env):
    starts = [uttt_env.position("othello", moves) for moves in ("f5d6", "c4c3")]
    env.set_options([{"position": starts[0]}, {}, {"position": starts[1]}])


def changes_to_some(env):
    env.env_method("set_opponent", "mcts:5", indices=[0])
    env.env_method("add_opponent", "mcts:3", weight=9, indices=-1)
    env.env_method("set_wrapper_attr", "level", 1)
    env.env_method("set_wrapper_attr", "level", 2, indices=1)
    return env.get_attr("level"), env.get_attr("opponent"), env.has_attr("absent")


def reset_of_one(env):
    env.reset()
    return env.env_method("reset", seed=4, indices=[1]), env.get_attr("action_space")


@pytest.mark.parametrize("calls", [options_of_each, changes_to_some, reset_of_one])
@pytest.mark.parametrize("options", [{}, {"max_episode_steps": 29, "observation_format": "dict"}])
def test_calls_match_sb3s_own_vec_env(sb3, calls, options):
    ours, stock = (
        [env.seed(7), plain(calls(env)), play(env)] for env in ours_and_stock(sb3, **options)
    )
    assert ours == stock


@pytest.mark.parametrize("name", ["VecNormalize", "VecFrameStack", "VecCheckNan"])
def test_wrappers_match_on_sb3s_own_vec_env(sb3, name):
    wrapper = getattr(needs("stable_baselines3.common.vec_env"), name)
    arguments = [2] if name == "VecFrameStack" else []
    ours, stock = ([env.seed(7), play(wrapper(env, *arguments))] for env in ours_and_stock(sb3))
    assert ours == stock


def test_set_attr_reaches_only_its_games(sb3):
    env = sb3.BoardVecEnv("uttt", 3, seat=1)
    env.set_attr("opponent", first_legal, indices=[0, 2])
    env.set_attr("level", 1)
    env.set_attr("level", 2, indices=0)
    env.seed(0)
    env.reset()
    assert [position.moves == [0] for position in env.get_attr("position")] == [True, False, True]
    assert env.get_attr("level") == [2, 1, 1]
    assert env.env_method("position", 1) == [env.get_attr("position")[1]] * 3
    with pytest.raises(uttt_env.InputError, match="index"):
        env.get_attr("position", [3])
    env.set_options([{}])
    with pytest.raises(uttt_env.InputError, match="1 for 3 games"):
        env.reset()


@pytest.mark.parametrize("kind", ["native", "stock"])
def test_the_league_callback(sb3, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))
    native, stock = ours_and_stock(sb3, observation_format="channels_first")
    env = (
        needs("stable_baselines3.common.vec_env").VecNormalize(native)
        if kind == "native"
        else stock
    )
    league = uttt_env.League(env, max_added=1)
    callback = sb3.LeagueCallback(league, snapshot_every=100)
    model, outcomes = learn(env, callback, policy_kwargs={"features_extractor_class": sb3.BoardCNN})
    assert league.names == ("random", "first_legal", "snapshot at 384")
    assert 0 < league.games.sum() <= len(outcomes)
    assert env.get_attr("opponent_weights")[0] == tuple(league.weights)
    logged = np.genfromtxt(tmp_path / "progress.csv", delimiter=",", names=True)
    assert logged["leaguescorerandom"][-1] == pytest.approx(league.scores[0])

    def games(side):
        return [record.moves for record in match(side, "random", game="othello", games=6).records]

    frozen, before = baselines.snapshot(model), games(model)
    model.learn(400)
    assert games(frozen) == before != games(model)
    with pytest.raises(uttt_env.InputError, match="not on the environment"):
        model.learn(1, callback=sb3.LeagueCallback(uttt_env.League(sb3.BoardVecEnv("othello", 1))))
