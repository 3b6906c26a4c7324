"""What the searching agents share: they report each move's visits and value."""

from dataclasses import dataclass

import numpy as np

from baselines.kernels.tree import Findings
from uttt_env.agent import BatchAgent, Choices, Turns
from uttt_env.games.position import Position, view_of
from uttt_env.policy import sample_rows
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas
from uttt_env.threads import share


@dataclass(frozen=True, eq=False)
class SearchResult:
    """What a search saw. Each array has one entry for each action."""

    position: Position
    action: int  # the move that `act` plays with the same seed
    visits: np.ndarray  # simulations or playouts; for minimax, positions judged
    values: np.ndarray  # the mover's expected score from 0 to 1; NaN if illegal or not examined
    priors: np.ndarray  # a network's policy, flattened if it searches; zeros for other agents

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
        """A heat map of the visits, labelled with each move's share of them and its value."""
        return draw_search(self).svg()

    def _repr_svg_(self) -> str:
        return self.svg()


def draw_search(search: SearchResult) -> Canvas:
    effort = search.visits if search.visits.any() else search.priors + 1e-9
    worth = "" if np.isnan(search.value) else f" ({search.value:.2f})"
    view = view_of(search.position, f"Plays {search.position.action_name(search.action)}{worth}")
    return board_picture.draw_shares(view, effort / effort.sum(), search.values)


class SearchAgent(BatchAgent):
    """An agent that defines `_search_rows`."""

    def search(self, position: Position, seed: int = 0) -> SearchResult:
        """Search as `act` does, and report each move's visits and value."""
        turns = Turns.of(position, seed)
        self._check_game(turns.game)
        actions, visits, values, priors = self._search(turns)
        return SearchResult(position, int(actions[0]), visits[0], values[0], priors[0])

    def _search_rows(self, turns: Turns, findings: Findings, stop: np.ndarray) -> None:
        """Fill in `findings`, on this thread."""
        raise NotImplementedError

    def _policies(self, findings: Findings) -> np.ndarray:
        """What a student should copy: an even split over the moves of the highest value."""
        values = np.nan_to_num(findings.values, nan=-1)
        return normalised(values == values.max(axis=1, keepdims=True))

    def _search(self, turns: Turns) -> Findings:
        findings = blank_findings(turns)

        def work(rows: slice, stop: np.ndarray) -> None:
            part = Turns(turns.game, turns.states[rows], turns.seeds[rows])
            self._search_rows(part, rows_of(findings, rows), stop)

        share(work, len(turns), self._seconds_per_move())
        return findings

    def _choose(self, turns: Turns) -> Choices:
        return Choices(self._search(turns).actions)


def blank_findings(turns: Turns) -> Findings:
    shape = len(turns), turns.game.action_count
    return Findings(
        np.zeros(len(turns), np.int64),
        np.zeros(shape, np.int64),
        np.full(shape, np.nan, np.float32),
        np.zeros(shape, np.float32),
    )


def normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


def rows_of(findings: Findings, rows: slice) -> Findings:
    return Findings(*(array[rows] for array in findings))


def choose_among_best(scores: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """For each row, a uniform choice among the columns with the highest score."""
    return sample_rows(scores == scores.max(axis=1, keepdims=True), seeds)
