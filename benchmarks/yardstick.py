"""Is `mcts` a fair yardstick? Its strength beside OpenSpiel's, and with other constants."""

from collections.abc import Iterator

from benchmarks.common import GAMES, Row, at_least, judged, match, score_text
from benchmarks.peers import OpenSpielMcts


def open_spiel() -> Iterator[Row]:
    for game, simulations in zip(GAMES, (1000, 100), strict=True):
        result = match(f"mcts:{simulations}", OpenSpielMcts(simulations), game=game, games=100)
        yield judged(
            f"{game}: score against OpenSpiel, {simulations:,} simulations each",
            score_text(result),
            result.score,
            at_least(0.5),
        )


def exploration() -> Iterator[Row]:
    for game in GAMES:
        for c in (0.25, 0.75, 1.4):
            yield Row(
                f"{game}: `c={c}` against the default",
                score_text(match(f"mcts:1000,c={c}", "mcts:1000", game=game, games=400)),
            )


MEASURES = [open_spiel, exploration]
