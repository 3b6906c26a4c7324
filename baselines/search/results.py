"""What a search reports: each move's visits and value, for one position or for a batch."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.agents.base import as_array
from uttt_env.errors import InputError, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, view_of
from uttt_env.games.position_batch import PositionBatch, join_batches
from uttt_env.render import heat_picture
from uttt_env.render.canvas import Canvas, Pictured
from uttt_env.render.heat_picture import Outline, Shading, by_shares, by_values

_ROUNDING = 1e-3  # how far a value may lie outside 0 to 1


@dataclass(frozen=True, eq=False)
class SearchResult(Pictured):
    """What a search saw. Each array has one entry for each action."""

    position: Position
    action: int  # the move that `act` plays with the same seed
    visits: np.ndarray  # simulations or playouts; for minimax, positions judged
    values: np.ndarray  # the mover's expected score from 0 to 1; NaN if illegal or not examined
    priors: np.ndarray  # a network's policy, flattened if it searches; zeros for other agents
    policy: np.ndarray | None = None  # the training target; see `SearchBatch`

    @property
    def value(self) -> float:
        """The value of the chosen move."""
        return float(self.values[self.action])

    def ranked_actions(self) -> list[int]:
        """The legal actions, from the most to the least promising."""
        values = np.nan_to_num(self.values, nan=-1)
        keys = {
            a: (a == self.action, values[a], self.visits[a], self.priors[a])
            for a in self.position.legal_actions()
        }
        return sorted(keys, key=keys.__getitem__, reverse=True)

    def __repr__(self) -> str:
        rows = [
            f"{self.position.action_name(a):<5}{self.visits[a]:>11,}{self.values[a]:>7.3f}"
            for a in self.ranked_actions()
        ]
        return "\n".join(["move      visits  value", *rows])

    def svg(self) -> str:
        """A heat map, coloured by what decided the move: visits, values or a policy."""
        return self._picture().svg()

    def _picture(self) -> Canvas:
        return draw_search(self)


def goes_by_values(search: SearchResult) -> bool:
    """Whether the search simply plays the move of the highest value, as minimax and flat Monte
    Carlo do, and a tree that has proven a win. Their visits say nothing of their choice."""
    is_best = best_valued(search.values[None])[0]
    if np.count_nonzero(~np.isnan(search.values)) < 2 or not is_best[search.action]:
        return False
    is_aim = search.policy is None or np.array_equal(search.policy > 0, is_best)
    return is_aim or not any(_leads(search, shares) for shares, _ in _weights(search))


def _weights(search: SearchResult) -> list[tuple[np.ndarray, str]]:
    """The shares that may have decided the move, with their meanings, from the plainest on."""
    found = [
        (search.visits, "share of the visits"),
        (None if search.visits.any() else search.priors, "the network's probability"),
        (search.policy, "the search's policy"),
    ]
    return [(each / each.sum(), name) for each, name in found if each is not None and each.any()]


def _leads(search: SearchResult, shares: np.ndarray) -> bool:
    return shares[search.position.legal_actions()].min() < shares[search.action] == shares.max()


def _shading(search: SearchResult) -> Shading:
    """Colour by the numbers that put the chosen move first."""
    if goes_by_values(search):
        return by_values(search.values, "its value for the mover")
    played = np.arange(len(search.visits)) == search.action
    weights = _weights(search) or [(played.astype(float), "the move played")]
    shares, meaning = next((each for each in weights if _leads(search, each[0])), weights[0])
    return by_shares(shares, meaning, search.values)


def draw_search(search: SearchResult, agent: str = "a search") -> Canvas:
    worth = "" if np.isnan(search.value) else f" ({search.value:.2f})"
    view = view_of(search.position, f"Plays {search.position.action_name(search.action)}{worth}")
    title = heat_title(search.position, agent)
    return heat_picture.draw(view, title, _shading(search), [Outline(search.action, "its choice")])


def heat_title(at: Position, agent: str) -> str:
    return f"{find_game(at.game).player_names[at.to_move]}'s moves, by {agent}"


class SearchBatch:
    """What searches saw in B positions of a game with A actions. `batch[i]` is a `SearchResult`.

    Only `actions` (B,), the moves to play, is needed. `review` also needs `values`.

    visits: (B, A), the effort spent on each move; by default zeros
    values: (B, A), the mover's expected score from 0 to 1; NaN if illegal or not examined
    priors: (B, A), what a network thought of each move before the search; by default zeros
    policies: (B, A), the training target; by default the shares of the visits, or where there
        are none an even split over the moves of the highest value, or else the move played
    root_values: (B,), the mover's expected score; by default the value of the move played
    """

    def __init__(
        self,
        positions: PositionBatch,
        actions: ArrayLike,
        *,
        visits: ArrayLike | None = None,
        values: ArrayLike | None = None,
        priors: ArrayLike | None = None,
        policies: ArrayLike | None = None,
        root_values: ArrayLike | None = None,
    ) -> None:
        if not isinstance(positions, PositionBatch):
            raise InputError(f"positions must be a PositionBatch, not {shown(positions)}.")
        masks = positions.action_masks()
        self.positions = positions
        self.actions = _shaped("actions", actions, masks.shape[:1], np.int64)
        played = self.actions[:, None] == np.arange(masks.shape[1])
        self._refuse(~(played & masks).any(axis=1), "The search chose an illegal action")

        def for_legal_moves(
            name: str, given: ArrayLike | None, fill: float, kind: type
        ) -> np.ndarray:
            if given is None:
                return np.full(masks.shape, fill, kind)
            return np.where(masks, _shaped(name, given, masks.shape, float), fill).astype(kind)

        counts = for_legal_moves("visits", visits, 0, np.float64)
        self._refuse(
            ~((counts >= 0) & (counts == counts.round())).all(axis=1),
            "visits must be whole numbers from 0 up (give shares as policies), but are not",
        )
        self.visits = counts.astype(np.int64)
        self.values = for_legal_moves("values", values, np.nan, np.float32)
        self.priors = for_legal_moves("priors", priors, 0, np.float32)
        if root_values is None:
            root_values = self.values[played]
        self.root_values = _shaped("root_values", root_values, masks.shape[:1], np.float32)
        for name, scores in (("values", self.values), ("root_values", self.root_values[:, None])):
            self._refuse(
                (abs(scores - 0.5) > 0.5 + _ROUNDING).any(axis=1),
                f"{name} are expected scores from 0 to 1 (for a value v from -1 to 1, give "
                "(v + 1) / 2), but one is outside that range",
            )

        if policies is None:
            policies = np.select(
                [
                    self.visits.any(axis=1, keepdims=True),
                    ~np.isnan(self.values).all(axis=1, keepdims=True),
                ],
                [self.visits, best_valued(self.values)],
                played,
            )
        weights = for_legal_moves("policies", policies, 0, np.float64)
        self._refuse(
            ~(np.isfinite(weights) & (weights >= 0)).all(axis=1) | ~weights.any(axis=1),
            "policies must be weights from 0 up, with some on a legal move, but are not",
        )
        self.policies = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    def _refuse(self, is_bad: np.ndarray, problem: str) -> None:
        if is_bad.any():
            raise InputError(f"{problem} in {self.positions[int(is_bad.argmax())]!r}.")

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, row: int) -> SearchResult:
        return SearchResult(
            position=self.positions[row],
            action=int(self.actions[row]),
            visits=self.visits[row],
            values=self.values[row],
            priors=self.priors[row],
            policy=self.policies[row],
        )

    def __iter__(self) -> Iterator[SearchResult]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<searches of {len(self):,} positions of {self.positions.game}>"


def _shaped(name: str, given: ArrayLike, shape: tuple[int, ...], kind: type) -> np.ndarray:
    array = as_array(given)
    allowed, words = ("iu", "integers") if kind is np.int64 else ("biuf", "numbers")
    if array.shape != shape or array.dtype.kind not in allowed:
        raise InputError(
            f"{name} must be {words} of shape {shape}, not {array.dtype} of shape {array.shape}."
        )
    return array.astype(kind)


def best_valued(values: np.ndarray) -> np.ndarray:
    """For each row, whether each action has the highest value."""
    known = np.nan_to_num(values, nan=-1)
    return known == known.max(axis=1, keepdims=True)


def join_searches(parts: Sequence[SearchBatch], always_copy: bool = False) -> SearchBatch:
    """One or more batches, end to end."""
    if len(parts) == 1 and not always_copy:
        return parts[0]
    whole = copy.copy(parts[0])
    whole.positions = join_batches(part.positions for part in parts)
    for name in ("actions", "visits", "values", "priors", "policies", "root_values"):
        setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
    return whole
