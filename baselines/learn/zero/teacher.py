"""The searches of self-play, whose moves and values are what the network learns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from baselines.agents.gumbel import GumbelAgent
from baselines.agents.puct import PuctAgent
from baselines.agents.zero import ZeroAgent
from baselines.games import endings_of
from baselines.learn.data.self_play import Targets, targets_of, value_of_margins
from baselines.learn.zero.settings import PUCT, ZeroSettings
from baselines.models.torch import TorchModel, copy_of_values
from baselines.network.weights import Weights, new_cache
from baselines.search import solver
from baselines.search.agent import SearchAgent, choose_among_best
from baselines.search.tree import Findings
from uttt_env.agents.contract import Contract
from uttt_env.agents.scores import probe_positions, softmax
from uttt_env.games.description import Game, find_game
from uttt_env.games.position_batch import PositionBatch, game_of, states_of
from uttt_env.threads import share, torch_threads

_EXPLORATION = 0.9  # of the built-in network's search: more than is best for winning
_GUMBEL_C_VISIT = 50.0
_ROOT_NOISE = 0.25  # AlphaZero's share
_CACHED_MOVES = 3  # A search meets the positions of about this many searches before it.
_MOST_CACHED = 2_000_000  # positions, for each group
# The multiplications a position from which a module is slower to ask than the cache is.
_WORTH_CACHING_ON_A_CPU, _WORTH_CACHING_ON_A_GPU = 200_000, 20_000_000
_WORTH_MORE_THREADS, _CORES_FOR_EACH_THREAD = 1_000_000, 3


@dataclass(frozen=True)
class SearchTeacher:
    """Searches each position, or solves it if it is a small ending."""

    settings: ZeroSettings
    search: SearchAgent
    policy: SearchAgent  # the same network with no simulations

    def __call__(self, positions: PositionBatch, seeds: np.ndarray) -> Targets:
        cells, exponent = self.settings.solved_cells, self.settings.target_exponent
        is_solved = solver.open_cells(positions) <= cells if cells else np.zeros(1, bool)
        if not is_solved.any():
            targets = targets_of(self.search, positions, seeds)
        elif is_solved.all():
            targets = self._solve(positions, seeds)
        else:
            searched = targets_of(self.search, positions[~is_solved], seeds[~is_solved])
            solved = self._solve(positions[is_solved], seeds[is_solved])
            order = np.argsort(np.argsort(is_solved, kind="stable"))
            targets = Targets(
                *(np.concatenate(p)[order] for p in zip(searched, solved, strict=True))
            )
        if exponent == 1:
            return targets
        weights = targets.policies**exponent
        return targets._replace(policies=weights / weights.sum(axis=1, keepdims=True))

    def _solve(self, positions: PositionBatch, seeds: np.ndarray) -> Targets:
        game, states, settings = game_of(positions), states_of(positions), self.settings
        scores, endings = np.empty((len(states), game.action_count)), endings_of(game)

        def work(rows: slice, stop: np.ndarray) -> None:
            scores[rows] = solver.exact_scores(game, states[rows], stop)

        share(work, len(states), endings.usual_nodes(settings.solved_cells) * solver.SECONDS_A_NODE)
        priors = self.policy.search_batch(positions, seeds).priors
        values = value_of_margins(scores, endings, settings.margin_weight)
        is_best = scores == np.nanmax(scores, axis=1, keepdims=True)
        best_values = np.nanmax(values, axis=1)
        if settings.search == PUCT:
            weights = values == best_values[:, None]
            policies = weights / weights.sum(axis=1, keepdims=True)
        else:
            is_legal = ~np.isnan(scores)
            priors = np.where(is_legal, priors + 1e-30, 0)
            policies = improved_policy(priors, (1 + values) / 2, is_legal, settings)
        actions = choose_among_best(is_best * (1 + priors), seeds)
        return Targets(actions, policies.astype(np.float32), best_values.astype(np.float32))


def improved_policy(
    priors: np.ndarray, values: np.ndarray, is_proven: np.ndarray, settings: ZeroSettings
) -> np.ndarray:
    """`softmax(log(prior) + value_sharpness * value)`, in which a proof counts three times.

    With few simulations that says more than the visit counts do (Danihelka et al. 2022).
    """
    proofs = np.where(is_proven, 2 * values - 1, 0)
    # A move stays untried if there are too many, or if another wins at once.
    values = np.where(np.isnan(values), np.nanmin(values, axis=1, keepdims=True), values)
    scores = np.log(priors + 1e-30) + settings.value_sharpness * (values + proofs)
    return softmax(np.where(priors > 0, scores, -np.inf))


class _ExploringSearch(ZeroAgent):
    """The built-in network's search, which here tries every move once."""

    first_play_reduction = 0.1

    def __init__(self, weights: Weights, settings: ZeroSettings, games: int) -> None:
        super().__init__(settings.simulations, weights=weights, c=_EXPLORATION)
        self._training = settings
        self._cache = new_cache(2 * games * settings.simulations if weights.is_rich else 1)

    def evaluator(self, game: Game) -> Any:
        weights = self.chosen_weights.for_game(game)
        return weights.evaluator(prior_exponent=1.0, prove=True, explore=True, cache=self._cache)

    def policy_targets(self, findings: Findings) -> np.ndarray:
        if self._training.search == PUCT:
            return super().policy_targets(findings)
        return improved_policy(findings.priors, findings.values, findings.is_proven, self._training)


class FrozenBuiltIn(NamedTuple):
    """The built-in network, as it is for one round."""

    weights: Weights
    settings: ZeroSettings

    def teacher(self, games: int) -> SearchTeacher:
        search = _ExploringSearch(self.weights, self.settings, games)
        return SearchTeacher(self.settings, search, ZeroAgent(0, weights=self.weights))


class FrozenModule(NamedTuple):
    """A copy of a module, as it is for one round."""

    module: Any
    contract: Contract
    settings: ZeroSettings

    def teacher(self, games: int) -> SearchTeacher:
        """For one group of games, on any thread."""
        settings, weights = self.settings, list(self.module.parameters())
        # The groups share the weights. Each has its own layers, in which `forward` may keep things.
        module = copy_of_values(self.module, memo={id(each): each for each in weights})
        on_cpu = all(each.is_cpu for each in weights)
        threshold = _WORTH_CACHING_ON_A_CPU if on_cpu else _WORTH_CACHING_ON_A_GPU
        cache = min(_CACHED_MOVES * games * settings.simulations, _MOST_CACHED)
        cache = cache if self._cost() > threshold else 0
        options: dict[str, Any] = {"model": TorchModel(module, self.contract), "batch_size": games}
        options |= {"precision": settings.precision, "compile": settings.compile}
        search: SearchAgent
        if settings.search == PUCT:
            search = PuctAgent(settings.simulations, noise=_ROOT_NOISE, cache=cache, **options)
        else:
            search = GumbelAgent(
                settings.simulations,
                noise=True,
                c_visit=_GUMBEL_C_VISIT,
                c_scale=settings.value_sharpness / _GUMBEL_C_VISIT,
                rescale=False,
                cache=cache,
                **options,
            )
        search.thread_safe = True
        return SearchTeacher(settings, search, PuctAgent(0, **options))

    def warm_up(self, cores: int) -> None:
        """Have torch compile it. For another number of threads, torch would compile it again."""
        positions = probe_positions(self.settings.game)
        with torch_threads(self.torch_threads(cores)):
            self.teacher(len(positions))(positions, np.zeros(len(positions), np.uint64))

    def torch_threads(self, cores: int) -> int:
        """For one group. The other groups and the learner need cores too."""
        is_slow = self._cost() > _WORTH_MORE_THREADS and next(self.module.parameters()).is_cpu
        return max(1, cores // _CORES_FOR_EACH_THREAD) if is_slow else 1

    def _cost(self) -> int:
        """Roughly its multiplications for a position. A convolution's weights meet every cell."""
        cells = find_game(self.settings.game).side ** 2
        return sum(w.numel() * (cells if w.ndim > 2 else 1) for w in self.module.parameters())
