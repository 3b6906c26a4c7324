"""How well an agent plays Othello endgames, measured against the exact solver."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from baselines.agents.mcts import MctsAgent
from baselines.arena.match import evaluate
from baselines.arena.reports import report, tables
from baselines.arena.statistics import score_interval
from baselines.progress import progress_bar
from baselines.search.solver import solve
from uttt_env.agents.asking import choose, closing_all, for_some_games
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import check_integer, check_seed
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.random import derive_seeds, sub_seed
from uttt_env.render.chart import Estimate, IntervalChart


@dataclass(frozen=True, repr=False)
class EndgameAccuracy(report.Report):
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

    def _text(self) -> str:
        (low, high), (fewest, most) = self.kept_interval, self.discs_lost_interval
        return (
            f"{self.agent} in {self.positions:,} endgames with {self.empties} empties: keeps the "
            f"result in {self.kept:.1%} ({low:.1%} to {high:.1%}), and loses {self.discs_lost:.2f} "
            f"discs a move ({fewest:.2f} to {most:.2f})"
        ) + (f"; {self.forfeits:,} FORFEITS" if self.forfeits else "")

    def _fields(self) -> dict[str, Any]:
        return {"version": 1, **dataclasses.asdict(self)}

    def _csv_rows(self) -> tables.Rows:
        return report.one_row(dataclasses.asdict(self))

    def _title(self) -> str:
        return f"{self.agent} in {self.positions:,} endgames with {self.empties} empties"

    def _tables(self) -> list[tables.Table]:
        return [
            [
                ("measure", "value", "95% interval"),
                ("result kept", f"{self.kept:.1%}", "{:.1%} to {:.1%}".format(*self.kept_interval)),
                ("no disc lost", f"{self.perfect:.1%}", ""),
                (
                    "discs lost a move",
                    f"{self.discs_lost:.2f}",
                    "{:.2f} to {:.2f}".format(*self.discs_lost_interval),
                ),
                ("forfeits", self.forfeits, ""),
            ]
        ]

    def _chart(self) -> IntervalChart:
        kept = Estimate(self.kept, *self.kept_interval)
        return IntervalChart("Share of moves that keep the result", [self.agent], [kept])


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
    player = make_player(agent, "othello")
    check_integer("positions", positions, 2, 100_000)
    source = _solved_positions(check_integer("empties", empties, 2, 20), check_seed(seed))
    solved = []
    with progress_bar("Solving endgames", positions, progress) as update:
        for case in itertools.islice(source, positions):
            solved.append(case)
            update(len(solved), "")
    batch = PositionBatch(position for position, _ in solved)
    seeds = derive_seeds(np.uint64(seed), np.arange(positions))
    with closing_all([player]), for_some_games(player) as seated:
        actions = choose(seated, batch, seeds).actions.tolist()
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
