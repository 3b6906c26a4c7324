"""Long runs, to see that memory stays flat. Each is warmed up with a small share of its work."""

from collections.abc import Iterator

from benchmarks.common import Row, at_most, judged, memory_growth

_VECTOR = """
import warnings
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
env = gymnasium.make_vec("uttt_env/UTTT-v0", 1000, opponent=["random", "mcts:2"])
def run(steps):
    _, infos = env.reset(seed=0)
    for step in range(steps // 1000):
        actions = (rng.integers(1, 128, (1000, 81), np.int8) * infos["action_mask"]).argmax(axis=1)
        actions[:10] = rng.integers(81, size=10)  # often illegal
        if step % 50 == 0:
            try:
                env.step(np.full(1000, rng.choice([-1, 81, 2**62])))
                raise SystemExit("an action out of range was accepted")
            except ValueError:
                pass
        infos = env.step(actions)[-1]
"""
_MATCH = """
import tempfile
def run(games):
    with tempfile.TemporaryDirectory() as folder:
        baselines.evaluate("random", "random", games=games, out=folder + "/log", progress=False)
"""
_AEC = """
env = uttt_env.env("othello")
def run(resets):
    for _ in range(resets):
        env.reset()
        env.step(env.last()[0]["action_mask"].argmax())
"""


def soak() -> Iterator[Row]:
    for label, code, small, large, megabytes in [
        ("10 million vector steps, some illegal or out of range", _VECTOR, 200_000, 10**7, 5),
        ("100,000 AEC resets", _AEC, 1000, 100_000, 5),
        ("A logged match of 200,000 games", _MATCH, 4000, 200_000, 50),
        ("A logged match of a million games", _MATCH, 4000, 10**6, 150),
    ]:
        growth = memory_growth(f"{code}\nrun({small})", f"run({large})") / 1e6
        yield judged(label, f"{growth:.1f} MB more", growth, at_most(megabytes, " MB"))


MEASURES = [soak]
