"""`uttt train zero`: self-play in the manner of AlphaZero (Silver et al. 2018).

Each round, the workers play games with a copy of the current network while this thread learns from
the rounds before. A round's random numbers depend only on the seed and the round's number.
"""

import os
from pathlib import Path

import numpy as np

from baselines.learn import self_play
from baselines.learn.examples import Examples, join
from baselines.learn.learner import Learner
from baselines.learn.replay import Replay
from baselines.learn.run import Plan, open_run
from baselines.learn.self_play import Script, play_script
from baselines.learn.settings import Watching, ZeroSettings
from baselines.learn.students import Student
from uttt_env.threads import Workers, core_count, torch_threads

_FEWEST_GAMES_A_JOB = 64  # With many workers, a round grows so that each still has a batch.
_QUICK_SIMULATIONS = 100  # With more than this, rounds have fewer games, to stay short.
_FEWEST_ROUNDS, _FEWEST_GAMES_A_ROUND = 20, 32  # A small budget is still split into rounds.
# A run's folder records the other settings only if they are changed, so that new ones can be added.
_ALWAYS_RECORDED = ("game", "minutes", "seed", "hidden", "simulations", "reuse", "learning_rate")


def train(
    settings: ZeroSettings,
    learner: Learner,
    out: str | os.PathLike[str],
    pool: Workers,
    watching: Watching,
) -> Path:
    student, replay, cores = learner.student, Replay(settings), min(pool.count, core_count())
    always = {name: getattr(settings, name) for name in _ALWAYS_RECORDED}
    plan = Plan(
        settings={"command": "train zero", **always, **settings._changed(), **learner.identity},
        budget="minutes" if settings.games is None else "games",
        axis="games",
        parts={"learner": learner, "replay": replay},
        player=student,
        curve=student.elo_curve(("minutes", "games", "positions"), settings.ratings, cores),
        watching=watching,
        label=f"Training on {settings.game}",
        behaviour=learner.behaviour(replay.columns),
        checkpoint_seconds=settings.checkpoint_seconds,
        warm_up_rounds=2,
    )

    def learn(progress: float, rng: np.random.Generator) -> dict[str, float]:
        wanted = replay.unlearned * settings.reuse / settings.batch_size
        steps, replay.unlearned = max(1, round(wanted)) if wanted else 0, 0
        batches = ((replay.sample(settings.batch_size, rng), progress) for _ in range(steps))
        return learner.learn(batches, rng)

    with open_run(plan, out) as run, torch_threads(max(1, cores // 2)):
        replay.open(run.folder / "replay", *map(run.count, ("rounds", "games", "positions")))
        while run.progress < 1:
            rng = np.random.default_rng([settings.seed, run.count("rounds")])
            sizes = _job_sizes(settings, pool.count, run.count("games"))
            scripts = [_script(settings, student, size, not pool.is_local, rng) for size in sizes]
            jobs = [pool.submit(_play_on_one_core, script) for script in scripts]
            losses = learn(run.progress, rng)

            examples = join([pool.next_done([job]).result() for job in jobs])
            replay.add(run.count("rounds"), examples)
            if run.count("games") + sum(sizes) == settings.games:  # No later round will learn them.
                losses = learn(run.progress, rng)
            if run.end_round(losses, games=sum(sizes), positions=len(examples)):
                replay.delete_old_files()
        return run.finish()


def _job_sizes(settings: ZeroSettings, workers: int, games_so_far: int) -> list[int]:
    """How many games each job of a round plays. The last round ends just at the budget."""
    games = settings.games_per_round
    if games == ZeroSettings.games_per_round:
        games = max(games, _FEWEST_GAMES_A_JOB * workers)
        games = max(2 * workers, min(games, games * _QUICK_SIMULATIONS // settings.simulations))
        if settings.games is not None:
            games = min(games, max(_FEWEST_GAMES_A_ROUND, settings.games // _FEWEST_ROUNDS))
    if settings.games is not None:
        games = min(games, settings.games - games_so_far)
    return [len(part) for part in np.array_split(range(games), min(workers, games))]


def _script(
    settings: ZeroSettings, student: Student, count: int, is_remote: bool, rng: np.random.Generator
) -> Script:
    """Varied games: a few random plies, then moves drawn from the search, then its best."""
    plies = np.arange(student.game.max_plies)
    is_early = np.broadcast_to(plies < settings.sampled_plies, (count, len(plies)))
    moves = np.where(is_early, self_play.SAMPLED, self_play.BEST).astype(np.int8)
    has_mcts = rng.random((count, 1)) < settings.mcts_opening_share
    is_its_turn = plies % 2 == rng.integers(2, size=(count, 1))
    moves[is_early & has_mcts & is_its_turn] = self_play.MCTS
    moves[plies < rng.integers(settings.random_plies + 1, size=(count, 1))] = self_play.RANDOM
    return Script(
        game=student.game,
        teacher=student.teacher(settings, count, is_remote),
        seeds=rng.integers(2**64, size=count, dtype=np.uint64),
        boards=[""] * count,
        moves=moves,
        trace_decay=settings.trace_decay,
        target_exponent=settings.target_exponent,
        margin_weight=settings.margin_weight,
    )


def _play_on_one_core(script: Script) -> Examples:
    with torch_threads(1):  # Each thread would otherwise start a team of torch's threads.
        return play_script(script)
