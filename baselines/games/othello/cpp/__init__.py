"""Othello in C++, for exported players."""

from pathlib import Path

from baselines.games.profile import CppGame

CPP_GAME = CppGame(
    folder=Path(__file__).parent,
    constants={},
    tables={},
    bot_seconds=0.12,
    title="Othello",
)
