"""Othello in C++, for exported players."""

from pathlib import Path

from baselines.games.profile import CppGame

CPP_GAME = CppGame(
    folder=Path(__file__).parent,
    constants={},
    tables={},
    bot_seconds=0.12,
    title="Othello",
    rules_text=(
        "Place a disc so that it traps a straight line of your opponent's discs against another "
        "of yours. All the trapped discs turn over. If you have no such move, you must pass. "
        "When neither side can move, the one with more discs wins."
    ),
)
