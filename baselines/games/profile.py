"""The facts that a game gives the baselines. Its compiled functions are declared in `hooks`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from uttt_env.games.position_batch import PositionBatch

PositionTest: TypeAlias = Callable[[PositionBatch], np.ndarray]  # a bool for each position


class Kind(NamedTuple):
    """A kind of position, which a diagnosis looks at by itself."""

    test: PositionTest
    meaning: str  # for a reader who does not know its name; "it" is the player to move


class Guidance(NamedTuple):
    """From how many open cells the network helps `solve`, and how much beside `order_key`."""

    ending_cells: int  # A smaller ending is solved sooner than the network is loaded.
    policy_cells: int  # From here, a move's key gains `-policy_weight * log(prior)`.
    value_cells: int  # From here, it also gains `value_weight * atanh(the opponent's value)`.
    policy_weight: float
    value_weight: float


class Endings(NamedTuple):
    """What the solver can do in a game. The size of an ending is its number of open cells."""

    cells_name: str  # what this game calls its open cells
    most_cells: int  # the solver's limit
    quick_cells: int  # Up to this size, solving every move takes milliseconds.
    test_cells: range  # the sizes that `endgame_accuracy` accepts
    default_test_cells: int
    top_score: int  # 1 if a score is only a win, draw or loss; otherwise the largest margin
    score_step: int  # Scores are multiples of this.
    cheap_cells: int  # the size at which finding who wins takes about 1,000 nodes
    growth: float  # the factor by which each further open cell multiplies those nodes
    guidance: Guidance | None = None

    @property
    def has_margins(self) -> bool:
        """Whether a score says by how much the game is won."""
        return self.top_score > 1

    def usual_nodes(self, cells: Any) -> Any:
        """What it takes to find who wins, for a number of open cells or an array of them."""
        return 1000 * self.growth ** (cells - self.cheap_cells)


class Tuning(NamedTuple):
    """The constants of the experts' search. The defaults are those of `expert`, in every game."""

    c: float = 0.42  # of PUCT, as is the next
    first_play_reduction: float = 0.18
    prior_exponent: float = 0.65  # The priors are the policy to this power.
    estimate_weight: float = 1.0  # In a node's value, the network's own counts as so many visits.
    solver_nodes_a_visit: int = 100
    # A timed search ends once its best move is ahead by this share of the simulations to come.
    decisive_lead: float = math.inf


class Inputs(NamedTuple):
    """Where the built-in network's inputs are among the words of `hooks.input_bits`.

    A plane lists (bit, cell) pairs, counting bits through all the words. The cell says how the
    symmetries move the input: one about a whole block names the block's centre, and one about no
    place names None. A change to the inputs needs a new name, since stored weights depend on them.
    """

    name: str
    planes: Sequence[Sequence[tuple[int, int | None]]]
    # For the rich network. A pattern is a number with a digit for each of a few cells. A digit
    # lists bits of `input_bits` that exclude each other, and is 1 if the first is on, and so on.
    patterns: Sequence[Sequence[tuple[int, ...]]] = ()


class CppGame(NamedTuple):
    """The game written once more in C++, for exported players."""

    folder: Path  # It holds rules.hpp, inputs.hpp and codingame.hpp.
    constants: Mapping[str, bool | int]  # Those files may use these,
    tables: Mapping[str, np.ndarray]  # and these, which become arrays of `short`.
    bot_seconds: float  # how long a bot can safely think on CodinGame
    title: str  # for the page
    codingame_rules: str | None = None  # the game that CodinGame plays in place of this one


@dataclass(frozen=True)
class Profile:
    """Everything is optional: what needs a missing part says that the game does not have it."""

    endings: Endings | None = None
    inputs: Inputs | None = None
    rich_inputs: Inputs | None = None  # They begin with `inputs`, and so can start from those.
    # For `zero` and each expert, the name of a file in `baselines/network/shipped`.
    weights: Mapping[str, str] = field(default_factory=dict)
    tuning: Tuning = field(default_factory=Tuning)  # of `expert-v2`
    # The `ZeroSettings` that train the built-in network from nothing better than their defaults do.
    recipe: Mapping[str, Any] = field(default_factory=dict)
    ready_made_recipe: Mapping[str, Any] = field(default_factory=dict)  # the same for those modules
    cpp: CppGame | None = None
    ladder: Path | None = None
    ends_at_perfect_play: bool = False  # whether the ladder's top rung plays perfectly
    # The Elo of any weak players that the ladder's file lacks, from `uttt rate --precision 30`.
    # Measure them again whenever the ladder gets a new version.
    weak_players: Mapping[str, float] = field(default_factory=dict)
    review_judge: str = "mcts:10000,solve=true"
    diagnosis_judge: str = "mcts:2000,solve=true"  # It judges thousands of moves, so it is quicker.
    # Kinds of position. Each name completes "positions with ...", seen by the player to move.
    kinds: Mapping[str, Kind] = field(default_factory=dict)


def has_move(
    positions: PositionBatch, test: Callable[[PositionBatch, PositionBatch], np.ndarray]
) -> np.ndarray:
    """For each position, whether `test(before, after)` holds for one of its legal moves."""
    rows, actions = positions.action_masks().nonzero()
    before = positions[rows]
    return np.bincount(rows[test(before, before.play(actions))], minlength=len(positions)) > 0
