"""Use every part of the package once, at a tiny size, so that all of its kernels compile.

Numba compiles a kernel for the types that it is called with. Real calls give exactly the types
that later programs will ask for, which a list of signatures would not promise.
"""

import functools
from collections.abc import Callable, Iterator

import gymnasium
import numpy as np

import baselines
import uttt_env
from baselines.games import profile_of
from baselines.network.inputs import encoder_for
from baselines.network.solver_guide import guide_for
from baselines.search.solver import Prover, exact_scores
from uttt_env.envs import GYMNASIUM_IDS
from uttt_env.games.description import find_game
from uttt_env.games.position_batch import states_of
from uttt_env.kernels.choices import choose_by_scores

_COMPILED_AGENTS = ("random", "mc:1", "mcts:2", "mcts-classic:2", "minimax:1")
_SEARCHES_AROUND_A_MODEL = ("puct:2", "gumbel:2")
_PLIES_LEFT_TO_SOLVE = 4


def _even_policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.zeros(masks.shape, np.float32)


def _even_network(observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _even_policy(observations, masks), np.zeros(len(masks), np.float32)


def _positions(game: str) -> None:
    start = uttt_env.position(game)
    start.perft(1)
    str(uttt_env.position(game, board=start.playout().board_string()))
    uttt_env.PositionBatch([start]).play(start.legal_actions()[:1])


def _environments(game: str) -> None:
    env = uttt_env.env(game)
    env.reset()
    env.step(env.last()[0]["action_mask"].argmax())
    envs = gymnasium.make_vec(GYMNASIUM_IDS[game], 2)
    _, infos = envs.reset(seed=0)
    envs.step(infos["action_mask"].argmax(axis=1))
    envs.close()


def _play(game: str, agent: object) -> None:
    baselines.evaluate(agent, "random", game=game, games=2, workers=1, progress=False)


def _policies(game: str) -> None:
    _play(game, uttt_env.make_agent(_even_policy, sample=True))
    # Only a pool of torch modules reaches this kernel, and torch may not be installed.
    for kind in (np.float32, np.float64):
        choose_by_scores(
            scores=np.zeros((1, 2), kind),
            masks=np.ones((1, 2), bool),
            temperature=1.0,
            seeds=np.zeros(1, np.uint64),
            legal=np.empty(2, np.int64),
            totals=np.empty(2),
            actions=np.empty(1, np.int64),
        )


def _search_around_a_model(game: str, spec: str) -> None:
    _play(game, uttt_env.make_agent(spec, model=_even_network, scores="logits", cache=1))


def _expert(game: str, name: str) -> None:
    """Before a timed search it compiles all that it may need."""
    uttt_env.make_agent(f"{name}:time=1ms,threads=2").act(uttt_env.position(game))


def _solver(game: str) -> None:
    moves = uttt_env.position(game).playout().moves
    ending = uttt_env.position(game, moves[:-_PLIES_LEFT_TO_SOLVE])
    baselines.solve(ending)
    description = find_game(game)
    if guide := guide_for(description, description.action_count):
        prover = Prover(description, 1, np.zeros(1, np.uint8), guide)
        prover.result(states_of(uttt_env.PositionBatch([ending])))


def _training(game: str) -> None:
    description = find_game(game)
    encoder_for(description, profile_of(game).rich_inputs is not None).encode(description.start)
    ending = uttt_env.position(game, uttt_env.position(game).playout().moves[:-1])
    exact_scores(description, states_of(uttt_env.PositionBatch([ending])), np.zeros(1, np.uint8))


def parts_of(game: str) -> Iterator[tuple[str, Callable[[], None]]]:
    """The name of each part that has kernels for a game, and a function that uses it."""
    yield "positions", functools.partial(_positions, game)
    yield "environments", functools.partial(_environments, game)
    for spec in _COMPILED_AGENTS:
        yield spec.partition(":")[0], functools.partial(_play, game, spec)
    yield "policies", functools.partial(_policies, game)
    for spec in _SEARCHES_AROUND_A_MODEL:
        yield spec.partition(":")[0], functools.partial(_search_around_a_model, game, spec)
    if profile_of(game).endings:
        yield "solver", functools.partial(_solver, game)
    if profile_of(game).weights:
        yield "zero", functools.partial(_play, game, "zero:2")
        yield "expert", functools.partial(_expert, game, "expert")
        yield "training", functools.partial(_training, game)
    if "expert-v2" in profile_of(game).weights:
        yield "expert-v2", functools.partial(_expert, game, "expert-v2")
        yield "expert-v2:0", functools.partial(_play, game, "expert-v2:0")
