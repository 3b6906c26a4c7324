"""A curriculum over an environment's pool: the learner's scores set the weights."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import gymnasium
import numpy as np

from uttt_env.envs.opponents import LEFT_THE_POOL, MAX_POOL
from uttt_env.errors import InputError, check_choice, check_integer, check_number, shown

_POINTS = {"win": 1.0, "draw": 0.5, "loss": 0.0, "forfeit": 0.0}
_PRIOR_GAMES = 2  # A member starts with this many drawn games, so that its score starts at 0.5.
_REVIEW_SHARE = 0.1  # of the games, spread evenly so that no score in use goes stale


class League:
    """Chooses how often a learner meets each opponent of a pool, from its recent scores.

    Call `record` after each step, and `reweigh` now and then. Add and drop members through it.

    env: a single, vector or Stable-Baselines3 environment with opponents, wrapped or not
    focus: "hard" weighs each member by (1 - score)², which is prioritised fictitious self-play
        (Vinyals et al. 2019); "ladder" plays the first member that is not yet beaten
    beaten_at: the score at which the ladder moves on, after at least `memory / 2` games
    memory: about how many of the latest games against a member make its score
    max_added: how many members from `add` to keep; the oldest is dropped first
    """

    def __init__(
        self,
        env: Any,
        focus: str = "hard",
        *,
        beaten_at: float = 0.7,
        memory: int = 200,
        max_added: int = 16,
    ) -> None:
        self._env = env
        self._focus = check_choice("focus", focus, ("hard", "ladder"))
        self._beaten_at = check_number("beaten_at", beaten_at, 0, 1)
        self._memory = check_integer("memory", memory, 2, 10**9)
        self._max_added = check_integer("max_added", max_added, 1, MAX_POOL)
        self._names = self._names_in_pool()
        self._added = 0  # how many of the members, at the end of the pool, came from `add`
        self._games = np.zeros(len(self._names), np.int64)
        self._means = np.full(len(self._names), 0.5)
        self.reweigh()

    @property
    def names(self) -> tuple[str, ...]:
        """The members, in the pool's order."""
        return self._names

    @property
    def games(self) -> np.ndarray:
        """How many games against each member have been recorded."""
        return self._games.copy()

    @property
    def scores(self) -> np.ndarray:
        """The learner's recent score against each member, from 0 to 1."""
        return self._means.copy()

    @property
    def weights(self) -> np.ndarray:
        """The fraction of new games that each member should get, given the current scores."""
        if self._focus == "hard":
            is_reviewed = np.ones(len(self._names), bool)
            wanted = np.maximum(1 - self._means, 1e-6) ** 2
        else:
            is_beaten = (self._means >= self._beaten_at) & (self._games >= self._memory / 2)
            rung = len(is_beaten) - 1 if is_beaten.all() else is_beaten.argmin()
            places = np.arange(len(is_beaten))
            is_reviewed, wanted = places <= rung, (places == rung).astype(float)
        reviews = is_reviewed / is_reviewed.sum()
        return (1 - _REVIEW_SHARE) * wanted / wanted.sum() + _REVIEW_SHARE * reviews

    def record(self, infos: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Count the games that ended in a step, from its info as the environment returned it."""
        for index, outcome in _results_in(infos):
            if index == LEFT_THE_POOL:
                continue
            if index >= len(self._names):
                raise _pool_changed()
            self._games[index] += 1
            # This is the plain mean at first, and an exponential one after `memory` games.
            span = min(self._games[index] + _PRIOR_GAMES, self._memory)
            self._means[index] += (_POINTS[outcome] - self._means[index]) / span

    def reweigh(self) -> None:
        """Apply `weights` to the pool. Games under way are not disturbed."""
        self._check_pool()
        self._tell_env("set_opponent_weights", self.weights.tolist())

    def add(self, opponent: Any) -> None:
        """Add a member at the end of the pool, such as a snapshot of the learner."""
        self._check_pool()
        self._tell_env("add_opponent", opponent)
        self._names, self._added = self._names_in_pool(), self._added + 1
        self._games, self._means = np.append(self._games, 0), np.append(self._means, 0.5)
        if self._added > self._max_added:
            self.drop(len(self._names) - self._added)
        else:
            self.reweigh()

    def drop(self, index: int) -> None:
        """Take a member out of the pool. Those after it move down by one."""
        self._check_pool()
        index = check_integer("index", index, 0, len(self._names) - 1)
        if len(self._names) == 1:
            raise InputError("A league cannot drop its only member.")
        # All the weight may lie on this member, and a pool must always have some.
        self._tell_env("set_opponent_weights", [1] * len(self._names))
        self._tell_env("drop_opponent", index)
        if index >= len(self._names) - self._added:
            self._added -= 1
        self._names = self._names_in_pool()
        self._games, self._means = np.delete(self._games, index), np.delete(self._means, index)
        self.reweigh()

    def state_dict(self) -> dict[str, list[Any]]:
        """The names, games and scores as plain lists, for a checkpoint."""
        return {
            "names": list(self._names),
            "games": self._games.tolist(),
            "scores": self._means.tolist(),
        }

    def load_state_dict(self, state: Mapping[str, Sequence[Any]]) -> None:
        """Carry on from `state_dict`, once the league has the same members again."""
        for key in ("names", "games", "scores"):
            listed = state.get(key) if isinstance(state, Mapping) else None
            if not isinstance(listed, Sized) or isinstance(listed, str):
                raise InputError(f"A league's state needs a list of {key}, as state_dict gives.")
        if tuple(state["names"]) != self._names:
            raise InputError(
                f"The state is of the members {shown(state['names'], 200)}, "
                f"not of {shown(list(self._names), 200)}."
            )
        for key in ("games", "scores"):
            if len(state[key]) != len(self._names):
                raise InputError(
                    f"The state lists {key} for {len(state[key])} of {len(self._names)} members."
                )
        games = [check_integer("A member's games", count, 0, 2**62) for count in state["games"]]
        scores = [check_number("A member's score", score, 0, 1) for score in state["scores"]]
        self._check_pool()
        self._games, self._means = np.array(games, np.int64), np.array(scores, float)
        self.reweigh()

    def __repr__(self) -> str:
        width = max(len("opponent"), *map(len, self._names))
        rows = zip(self._names, self._games, self._means, self.weights, strict=True)
        lines = [
            f"{name:{width}} {games:10,} {f'{score:.2f}' if games else '-':>6} {weight:7.2f}"
            for name, games, score, weight in rows
        ]
        return "\n".join([f"{'opponent':{width}}      games  score  weight", *lines])

    def _names_in_pool(self) -> tuple[str, ...]:
        env = getattr(self._env, "unwrapped", self._env)
        try:
            if hasattr(env, "opponent_names"):
                return env.opponent_names
            pools = set(env.get_attr("opponent_names"))  # It holds single environments.
        except AttributeError:
            raise InputError(
                f"A league needs an environment with opponents, not {shown(self._env)}."
            ) from None
        if len(pools) > 1:
            raise InputError("A league needs the same pool in every game.")
        return pools.pop()

    def _check_pool(self) -> None:
        if self._names_in_pool() != self._names:
            raise _pool_changed()

    def _tell_env(self, method: str, argument: Any) -> None:
        env = self._env.unwrapped
        if hasattr(env, method):
            getattr(env, method)(argument)
        elif isinstance(env, gymnasium.vector.VectorEnv):
            env.call(method, argument)  # type: ignore[attr-defined]
        else:
            env.env_method(method, argument)


def _pool_changed() -> InputError:
    return InputError(
        "The pool was changed behind the league's back: use the league's own add and drop."
    )


def _results_in(infos: Any) -> Iterator[tuple[int, str]]:
    """The opponent's index and the outcome, for each game that ended."""
    if isinstance(infos, list | tuple):
        for info in infos:
            yield from _results_in(info)
        return
    if not isinstance(infos, Mapping) or "opponent" not in infos:
        raise InputError(f"Expected the info that step returned, not {shown(infos)}.")
    ends = infos.get("final_info", infos)
    if "_outcome" in ends:
        indices = ends["opponent"].tolist()
        for row in np.flatnonzero(ends["_outcome"].tolist()).tolist():
            yield indices[row], ends["outcome"][row]
    elif "outcome" in ends:
        yield int(ends["opponent"]), ends["outcome"]
