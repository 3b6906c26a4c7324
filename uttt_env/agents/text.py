"""A player made of any function from text to text, such as a call to a language model."""

import inspect
import re
import time
from collections.abc import Callable

from uttt_env.agents.base import NO_ACTION, Reply
from uttt_env.agents.replies import move_in
from uttt_env.agents.slow import SlowAgent
from uttt_env.errors import InputError, check_choice, check_integer, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.record import MAX_COMMENT
from uttt_env.render.plain_text import shortened

MAX_REPLY = 200_000  # characters
MAX_RETRIES = 100
_LONGEST_QUOTE = 1000  # characters of a refused reply, in the next prompt
_FIELD = re.compile(r"\{(\w+)\}")
_FIELDS = ("rules", "player", "board", "moves")

PROMPT = """\
You are playing a board game. {rules}

You are {player}. A cell is named by its column's letter and its row's number. On the board, \
* is where you may play, and [ ] marks the last move.

{board}

Your legal moves: {moves}

Choose one of them. End your reply with a line that has "Move:" and then your move."""


class TextAgent(SlowAgent):
    """A player that asks a function for its moves in words, as `ask(prompt) -> reply`.

    The replies become the `comments` of a match's records. A forced move is not asked for.

    retries: how often to ask again after a reply with no clear, legal move, before it forfeits
    concurrency: how many games run at once. `ask` is called on that many threads
    prompt: text in which {rules}, {player}, {board} and {moves} are filled in; or a function
        from the position to the whole prompt
    name: for results and logs; by default, from the function's
    """

    def __init__(
        self,
        ask: Callable[[str], str],
        retries: int = 2,
        concurrency: int = 8,
        *,
        prompt: str | Callable[[Position], str] = PROMPT,
        name: str | None = None,
    ) -> None:
        super().__init__(concurrency)
        if not callable(ask) or inspect.iscoroutinefunction(ask):
            raise InputError(f"ask must be a plain function from text to text, not {shown(ask)}.")
        if isinstance(prompt, str):
            if not (fields := _FIELD.findall(prompt)):
                raise InputError("The prompt must show the position, with {board} or {moves}.")
            for field in fields:
                check_choice("field of the prompt", field, _FIELDS)
        elif not callable(prompt):
            raise InputError(f"prompt must be text or a function, not {shown(prompt)}.")
        self.ask, self.prompt = ask, prompt
        self.retries = check_integer("retries", retries, 0, MAX_RETRIES)
        self.name = name or f"text:{getattr(ask, '__name__', type(ask).__name__)}"

    def __str__(self) -> str:
        return self.name

    def prompt_for(self, position: Position) -> str:
        """What it first asks in a position."""
        if not isinstance(self.prompt, str):
            return _text_from("prompt", self.prompt(position))
        game = find_game(position.game)
        player, mark = game.player_names[position.to_move], "XO"[position.to_move]
        fields = {
            "rules": game.rules_text,
            "player": player if player == mark else f"{player}, shown as {mark}",
            "board": str(position),
            "moves": _legal_moves(position),
        }
        return _FIELD.sub(lambda field: fields[field[1]], self.prompt)

    def reply(self, position: Position, is_abandoned: Callable[[], bool]) -> Reply:
        if len(legal := position.legal_actions()) == 1:
            return Reply(int(legal[0]))
        began, action, fault = time.perf_counter(), NO_ACTION, ""
        question = prompt = self.prompt_for(position)
        said: list[str] = []
        while action == NO_ACTION and len(said) <= self.retries and not is_abandoned():
            answer = self.ask(question)
            answer = "" if answer is None else _text_from("ask", answer)  # None: a model declined.
            try:
                if len(answer) > MAX_REPLY:
                    raise InputError(f"it is longer than {MAX_REPLY:,} characters")
                action, fault = move_in(answer, position), ""
                said.append(answer)
            except InputError as reason:
                fault = f"gave no usable reply: {reason}"
                said.append(f"{shortened(answer, MAX_COMMENT)}\n[Refused: {reason}.]")
                question = _asked_again(prompt, answer, str(reason), position)
        comment = shortened("\n\n".join(said), MAX_COMMENT)
        return Reply(action, fault, comment, max(0, len(said) - 1), time.perf_counter() - began)


def _text_from(function: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"A TextAgent's {function} must return text, not {shown(value)}.")
    return value


def _legal_moves(position: Position) -> str:
    return ", ".join(map(position.action_name, position.legal_actions()))


def _asked_again(prompt: str, answer: str, reason: str, position: Position) -> str:
    return (
        f"{prompt}\n\nYou replied:\n{shortened(answer, _LONGEST_QUOTE)}\n\n"
        f"That reply cannot be used: {reason}. "
        f"Reply with just one of the legal moves: {_legal_moves(position)}"
    )
