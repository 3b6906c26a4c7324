"""How well an agent plays Othello endgames, measured against the exact solver."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from baselines.agents.mcts import MctsAgent
from baselines.agents.solver import solve
from baselines.arena.match import evaluate, sub_seed
from baselines.arena.statistics import score_interval
from baselines.progress import progress_bar
from uttt_env.agent import Turns
from uttt_env.errors import check_integer, check_seed
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, words_of
from uttt_env.kernels.random import derive_seeds
from uttt_env.specs import AgentLike, make_agent


@dataclass(frozen=True, repr=False)
class EndgameAccuracy:
    """An agent's moves in won or drawn positions. Intervals are 95%."""

    agent: str
    positions: int
    empties: int
    kept: float  # the share of moves that kept the win, or the draw
    kept_interval: tuple[float, float]
    perfect: float  # the share of moves that lost no disc
    discs_lost: float  # for each move, on average
    discs_lost_interval: tuple[float, float]
    forfeits: int  # illegal moves; each counts as losing by 64

    def __repr__(self) -> str:
        (low, high), (fewest, most) = self.kept_interval, self.discs_lost_interval
        return (
            f"{self.agent} in {self.positions:,} endgames with {self.empties} empties: keeps the "
            f"result in {self.kept:.1%} ({low:.1%} to {high:.1%}), and loses {self.discs_lost:.2f} "
            f"discs a move ({fewest:.2f} to {most:.2f})"
        ) + (f"; {self.forfeits:,} FORFEITS" if self.forfeits else "")


def _solved_positions(empties: int, seed: int) -> Iterator[tuple[Position, dict[int, int]]]:
    """Positions from games of a small MCTS, where the mover can win or draw, and can also err."""
    player, passing = MctsAgent(50), find_game("othello").pass_action
    for batch in itertools.count():
        match = evaluate(
            player, player, game="othello", games=64, seed=sub_seed(seed, batch), progress=False
        )
        for record in match.records:
            placed = [ply for ply, action in enumerate(record.moves) if action != passing]
            if len(placed) > 60 - empties:
                position = record.position(placed[60 - empties])
                solution = solve(position)
                if solution.score >= 0 and min(solution.action_scores.values()) < solution.score:
                    yield position, solution.action_scores


def endgame_accuracy(
    agent: AgentLike,
    *,
    positions: int = 200,
    empties: int = 12,
    seed: int = 0,
    progress: bool = True,
) -> EndgameAccuracy:
    """Ask an agent for its move in a seeded set of solved Othello positions."""
    player, game = make_agent(agent), find_game("othello")
    player._check_game(game)
    check_integer("positions", positions, 2, 100_000)
    source = _solved_positions(check_integer("empties", empties, 2, 20), check_seed(seed))
    solved = []
    with progress_bar("Solving endgames", positions, progress) as update:
        for case in itertools.islice(source, positions):
            solved.append(case)
            update(len(solved), "")
    states = np.concatenate([words_of(position) for position, _ in solved])
    seeds = derive_seeds(np.uint64(seed), np.arange(positions))
    with player._seated() as seated:
        actions = seated._choose(
            Turns(game, states, seeds, lambda row: solved[row][0])
        ).actions.tolist()
    best = np.array([max(scores.values()) for _, scores in solved])
    got = np.array(
        [scores.get(action, np.nan) for (_, scores), action in zip(solved, actions, strict=True)]
    )
    kept, lost = int(np.sum(np.sign(got) == np.sign(best))), best - np.nan_to_num(got, nan=-64)
    # Losses are even numbers. The interval allows for unseen ones of up to 16, or the worst seen.
    counts = np.bincount(lost.astype(int) // 2, minlength=9)
    fewest, most = (2 * (len(counts) - 1) * share for share in score_interval(counts))
    return EndgameAccuracy(
        agent=str(player),
        positions=positions,
        empties=empties,
        kept=kept / positions,
        kept_interval=score_interval([positions - kept, kept]),
        perfect=float(np.mean(lost == 0)),
        discs_lost=float(lost.mean()),
        discs_lost_interval=(fewest, most),
        forfeits=int(np.isnan(got).sum()),
    )
