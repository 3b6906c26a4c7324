"""Is `mcts` a fair yardstick? Its strength beside OpenSpiel's, other constants, and GRhino."""

from collections.abc import Iterator

import baselines
from benchmarks.common import GAMES, GRHINO, Row, match, score_text
from benchmarks.peers import OpenSpielMcts


def open_spiel() -> Iterator[Row]:
    for game, simulations in zip(GAMES, (1000, 100), strict=True):
        result = match(f"mcts:{simulations}", OpenSpielMcts(simulations), game=game, games=100)
        yield Row(
            f"{game}: score against OpenSpiel, {simulations:,} simulations each",
            score_text(result),
            "0.5",
            result.score_interval[1] >= 0.5,
        )


def exploration() -> Iterator[Row]:
    for game in GAMES:
        for c in (0.25, 0.75, 1.4):
            yield Row(
                f"{game}: `c={c}` against the default",
                score_text(match(f"mcts:1000,c={c}", "mcts:1000", game=game, games=400)),
            )


def grhino() -> Iterator[Row]:
    for level in (1, 2, 3):
        rating = baselines.rate(
            f"gtp:{GRHINO} -l {level} -b 0", game="othello", max_games=96, progress=False
        )
        yield Row(f"GRhino level {level}, no book", str(rating))


MEASURES = [open_spiel, exploration, grhino]
