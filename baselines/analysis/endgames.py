"""How well an agent plays endgames, measured against the exact solver."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from baselines.agents.mcts import MctsAgent
from baselines.evaluation.match import evaluate
from baselines.evaluation.statistics import score_interval
from baselines.games import endings_of
from baselines.network.solution import solve
from baselines.progress import progress_bar
from baselines.reports import tables
from baselines.reports.chart import Estimate, IntervalChart
from baselines.reports.report import Report
from baselines.reports.result import Result, one_row
from baselines.search.solver import open_cells
from uttt_env.agents.asking import choose, closing_all, for_some_games
from uttt_env.agents.base import BatchAgent, Choices
from uttt_env.agents.hand_written import KeepsMemoryError, MayRemember, choose_afresh, verify
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds, sub_seed
from uttt_env.render.plain_text import printable


@dataclass(frozen=True, repr=False)
class EndgameAccuracy(Result):
    """An agent's moves in won or drawn positions. Intervals are 95%."""

    agent: str
    positions: int
    empties: int  # in UTTT, the most empty cells in open boards
    kept: float  # the share of moves that kept the win, or the draw
    kept_interval: tuple[float, float]
    perfect: float  # the share of moves that lost no disc; in UTTT, the same as `kept`
    discs_lost: float | None  # for each move, on average; None in UTTT
    discs_lost_interval: tuple[float, float] | None
    forfeits: int  # illegal moves; each counts as losing, in Othello by 64
    game: str = "othello"

    def __repr__(self) -> str:
        low, high = self.kept_interval
        text = f"{self._title()}: keeps the result in {self.kept:.1%} ({low:.1%} to {high:.1%})"
        if self.discs_lost_interval:
            fewest, most = self.discs_lost_interval
            text += f", and loses {self.discs_lost:.2f} discs a move ({fewest:.2f} to {most:.2f})"
        return printable(text + (f"; {self.forfeits:,} FORFEITS" if self.forfeits else ""))

    def _csv_rows(self) -> tables.Rows:
        fields = dataclasses.asdict(self)
        return one_row({name: value for name, value in fields.items() if value is not None})

    def _title(self) -> str:
        size = f"up to {self.empties} open cells"
        if endings_of(self.game).has_margins:
            size = f"{self.empties} empties"
        return f"{self.agent} in {self.positions:,} endgames of {self.game} with {size}"

    def _report(self) -> Report:
        rows: tables.Table = [
            ("measure", "value", "95% interval"),
            ("result kept", f"{self.kept:.1%}", "{:.1%} to {:.1%}".format(*self.kept_interval)),
        ]
        if self.discs_lost_interval:
            interval = "{:.2f} to {:.2f}".format(*self.discs_lost_interval)
            rows.append(("no disc lost", f"{self.perfect:.1%}", ""))
            rows.append(("discs lost a move", f"{self.discs_lost:.2f}", interval))
        kept = {self.agent: Estimate(self.kept, *self.kept_interval)}
        return Report(
            title=self._title(),
            chart=IntervalChart("Moves that keep the result", "share of its moves", kept),
            tables=[[*rows, ("forfeits", self.forfeits, "")]],
        )


def _ending_of(record: GameRecord, empties: int) -> Position | None:
    """A game's first position with at most so many open cells, in which a piece is placed."""
    positions = [record.position(0)]
    for action in record.moves[:-1]:
        positions.append(positions[-1].play(action))
    is_placing = np.array(record.moves) != find_game(record.game).pass_action
    plies = np.flatnonzero(is_placing & (open_cells(PositionBatch(positions)) <= empties))
    return positions[plies[0]] if len(plies) else None


def _solved_positions(
    game: str, empties: int, seed: int
) -> Iterator[tuple[Position, dict[int, int]]]:
    """Positions from games of a small MCTS, where the mover can win or draw, and can also err."""
    player = MctsAgent(50)
    for batch in itertools.count():
        match = evaluate(
            player, player, game=game, games=64, seed=sub_seed(seed, batch), progress=False
        )
        for record in match.records:
            if (position := _ending_of(record, empties)) is not None:
                solution = solve(position)
                if solution.score >= 0 and min(solution.action_scores.values()) < solution.score:
                    yield position, solution.action_scores


def _discs_lost_interval(lost: np.ndarray) -> tuple[float, float]:
    """Losses are even numbers. This allows for unseen ones of up to 16, or the worst seen."""
    counts = np.bincount(lost.astype(int) // 2, minlength=9)
    fewest, most = (2 * (len(counts) - 1) * share for share in score_interval(counts))
    return fewest, most


def _choices(player: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> Choices:
    try:
        choices = choose(player, positions, seeds)
        verify(player)
    except KeepsMemoryError:
        if not isinstance(player, MayRemember):
            raise
        return choose_afresh(player, positions, seeds)
    return choices


def endgame_accuracy(
    agent: AgentLike,
    *,
    positions: int = 200,
    empties: int | None = None,
    seed: int = 0,
    progress: bool = True,
    game: str = "othello",
) -> EndgameAccuracy:
    """Test an agent's moves in endgame positions against the exact solver.

    empties: Othello's empty squares, by default 12; in UTTT, the most empty cells in open boards,
        by default 20
    """
    endings = endings_of(game)
    player = make_player(agent, game)
    if player.needs_empty_board:
        raise InputError(f"{player} can only play whole games, so it cannot be shown an ending.")
    check_integer("positions", positions, 2, 100_000)
    empties = endings.default_test_cells if empties is None else empties
    empties = check_integer("empties", empties, endings.test_cells[0], endings.test_cells[-1])
    source = _solved_positions(game, empties, check_seed(seed))
    solved = []
    with progress_bar("Solving endgames", positions, progress) as update:
        for case in itertools.islice(source, positions):
            solved.append(case)
            update(len(solved), "")
    batch = PositionBatch(position for position, _ in solved)
    seeds = derive_seeds(np.uint64(seed), np.arange(positions))
    with closing_all([player]), for_some_games(player) as seated:
        actions = _choices(seated, batch, seeds).actions.tolist()
    best = np.array([max(scores.values()) for _, scores in solved])
    got = np.array(
        [scores.get(action, np.nan) for (_, scores), action in zip(solved, actions, strict=True)]
    )
    kept = int(np.sum(np.sign(got) == np.sign(best)))
    lost, has_discs = best - np.nan_to_num(got, nan=-endings.top_score), endings.has_margins
    return EndgameAccuracy(
        agent=str(player),
        positions=positions,
        empties=empties,
        kept=kept / positions,
        kept_interval=score_interval([positions - kept, kept]),
        perfect=float(np.mean(lost == 0)),
        discs_lost=float(lost.mean()) if has_discs else None,
        discs_lost_interval=_discs_lost_interval(lost) if has_discs else None,
        forfeits=int(np.isnan(got).sum()),
        game=game,
    )
