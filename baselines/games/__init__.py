"""What the baselines know of each game beyond its rules, with one module or folder for each."""

from baselines.games import othello, othello_6x6, tic_tac_toe, uttt
from baselines.games.profile import Endings, Profile
from uttt_env.errors import InputError
from uttt_env.games.description import Game, find_game

PROFILES = {
    **uttt.PROFILES,
    **othello.PROFILES,
    **othello_6x6.PROFILES,
    **tic_tac_toe.PROFILES,
}


def profile_of(game: Game | str) -> Profile:
    """A game's profile. That of a game which has only its rules is blank."""
    name = find_game(game).name if isinstance(game, str) else game.name
    return PROFILES.get(name, Profile())


def endings_of(game: Game | str) -> Endings:
    endings = profile_of(game).endings
    if endings is None:
        raise InputError(f"There is no solver for {game if isinstance(game, str) else game.name}.")
    return endings
