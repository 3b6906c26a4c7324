"""One player's part of a tournament's page: its results, its forfeits, and games to learn from."""

from collections.abc import Mapping, Sequence

from baselines.evaluation.tournament.crosstable import score_of_tally
from baselines.evaluation.tournament.losses import Losses, traceback_of
from baselines.evaluation.tournament.standings import Standing
from baselines.reports.report import Board, Code, Part, Section
from baselines.reports.tables import Table
from baselines.reports.viewer import Replay, replay_of
from uttt_env.games.position import view_of
from uttt_env.games.record import GameRecord
from uttt_env.render import board_picture
from uttt_env.render.plain_text import shortened

_MOST_CAUSES = 20


def player_section(
    player: Standing,
    label: str,
    standings: Sequence[Standing],
    against: Mapping[str, tuple[int, int, int]],
    losses: Losses,
    most_pairings: int,
) -> Section:
    tally = f"{player.wins:,} won, {player.draws:,} drawn, {player.losses:,} lost"
    if player.forfeits:
        tally += f", {player.forfeits:,} of them forfeited"
    parts: list[Part] = []
    games = [loss_replay(losses.game)] if losses.game else []
    for number, (cause, count) in enumerate(losses.forfeits.most_common(_MOST_CAUSES), 1):
        parts += forfeit_parts(number, count, losses.examples[cause])
        games.append(loss_replay(losses.examples[cause], number))
    if (others := len(losses.forfeits) - _MOST_CAUSES) > 0:
        parts.append(f"Its other forfeits have {others:,} more causes.")

    most_met = set(sorted(against, key=lambda name: -sum(against[name]))[:most_pairings])
    parts.append(_pairings([each for each in standings if each.name in most_met], against))
    if len(most_met) < len(against):
        parts.append(f"These are {len(most_met):,} of its {len(against):,} opponents.")
    parts.append("Games that it lost, to step through:" if games else "It lost no game.")
    return Section(f"{label}: {tally}", parts, games)


def _pairings(opponents: list[Standing], against: Mapping[str, tuple[int, int, int]]) -> Table:
    rows = [
        (
            f"{each.rank}. {shortened(each.name, 40)}",
            *(f"{count:,}" for count in against[each.name]),
            f"{score_of_tally(*against[each.name]):.2f}",
        )
        for each in opponents
    ]
    return [("against", "won", "drawn", "lost", "score"), *rows]


def _winner(record: GameRecord) -> str:
    return shortened(record.players[record.winner or 0], 40)


def forfeit_parts(number: int, count: int, record: GameRecord) -> list[Part]:
    position, games = record.position(), "1 game" if count == 1 else f"{count:,} games"
    parts: list[Part] = [f"Forfeit {number}, in {games}: {record.reason or 'no reason is given'}"]
    if traceback := traceback_of(record):
        parts.append(Code(traceback))
    where = f"It was to move here, against {_winner(record)}. To try this position:"
    return [*parts, Board(board_picture.draw(view_of(position)), where), Code(repr(position))]


def loss_replay(record: GameRecord, forfeit: int | None = None) -> Replay:
    """A forfeited game opens at its end."""
    replay = replay_of(record)
    if forfeit is None:
        return replay._replace(label=f"A loss to {_winner(record)}")
    label = f"Forfeit {forfeit}, against {_winner(record)}"
    return replay._replace(label=label, opens_at=len(replay.frames) - 1)
