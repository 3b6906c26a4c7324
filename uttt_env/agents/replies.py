"""Reading a move from a chatty reply. Where the reply leaves a doubt, none is read."""

import re
import unicodedata

from uttt_env.errors import InputError
from uttt_env.games.description import find_game
from uttt_env.games.position import Position

# The patterns are for lower-case text without Markdown or quotation marks.
_DECORATION = re.compile(r"[*_`\"“”$#]|(?<!\w)'|'(?!\w)|\\(?:text\w*|math\w+)\{|\\[()\[\]]")
_CELL = r"[a-z]\d{1,2}"
_MOVE = rf"(?P<move>{_CELL}|pass)\b"
_GAP = r"[\s\[({]{0,8}(?:(?:at|on|in|to|play|the|cell|square|position|move) ){0,3}"
_NAMED = re.compile(rf"\b{_CELL}\b")
# `Move: e5`, as the prompt asks, or in JSON; and the other ways in which models mark an answer.
_LABELLED = re.compile(
    r"(?:(?:^|(?<=[.!,;{]))[ \t>]{0,8}|\b(?=my |final ))"
    r"(?:(?:my|final|best|chosen|next) ){0,3}(?:move|answer|action|choice) ?[:=]"
    rf"{_GAP}{_MOVE}",
    re.MULTILINE,
)
_MARKED = re.compile(rf"(?:\\boxed\{{|<(?:move|answer)>){_GAP}{_MOVE}")
_ALONE = re.compile(rf"[\s\[(]*{_MOVE}[\s\]).!]*")
_ANNOUNCED = re.compile(
    r"\b(?:(?:i|i'll|i will|i shall|i'm going to|i am going to|let's) "
    r"(?:(?:now|therefore|just|actually) )?(?:play|choose|pick|select|take|move|go with|go for"
    r"|(?:place|put) (?:my|an?) \w+|(?=pass))"
    r"|(?:my|the|final|best) (?:(?:final|best|next) )?(?:move|answer|choice) (?:is|will be)):?"
    rf"{_GAP}{_MOVE}"
)
_ALTERNATIVE = re.compile(rf"[ ,(]{{0,3}}(?:(?:or|and|maybe|perhaps|/) ?){{0,2}}{_CELL}\b| ?\?")
_CONDITION = re.compile(
    r"\b(?:if|when|after|once|unless|whether|suppose|say|should|not|can|could|your|their)\b"
    r"[^.,;:!?\n]*\Z"
)
_SECOND_THOUGHT = re.compile(r"\b(?:actually|instead|wait|rather|better|sorry|oops|but|however)\b")
_DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|avoid|bad|blunder|mistake|loses|if|maybe)\b|n't|\?"
    rf"|\b(?:you|they|opponent)\b[^.,!\n]{{0,60}}\b{_CELL}"
)
_CONTEXT = 60  # how many characters before an announcement may make it a mere supposition


def move_in(reply: str, position: Position) -> int:
    """The legal action that a reply chooses. Otherwise raise `InputError`, with the reason."""
    actions = find_game(position.game).actions_by_name
    text = _plain(reply)
    names = _stated(text) or {name for name in _NAMED.findall(text) if name in actions}
    if len(names) > 1:
        raise InputError(f"it names several moves ({', '.join(sorted(names)[:5])}), not one")
    if not names:
        raise InputError("it names no move")
    [name] = names
    if actions.get(name) not in position.legal_actions():
        raise InputError(f"{name} is not a legal move")
    if not _stated(text) and _DOUBT.search(text):
        raise InputError(f"it mentions {name}, but does not say that this is the move")
    return actions[name]


def _plain(reply: str) -> str:
    """The reply without its decoration, or a reasoning model's thoughts, finished or not."""
    text = unicodedata.normalize("NFKC", reply).lower().replace("\u2019", "'")
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    return _DECORATION.sub("", text).strip()


def _stated(text: str) -> set[str]:
    """The moves that the text puts forward as its choice. More than one leaves a doubt."""
    lines = [line for line in text.splitlines() if line.strip()]
    if lines and (last := _ALONE.fullmatch(lines[-1])):
        is_in_a_list = len(lines) > 1 and _ALONE.fullmatch(lines[-2])
        if not is_in_a_list:
            return {last["move"]}

    formal = [*_LABELLED.finditer(text), *_MARKED.finditer(text)]
    announced = [
        each
        for each in _ANNOUNCED.finditer(text)
        if not _CONDITION.search(text, max(0, each.start() - _CONTEXT), each.start())
    ]
    statements = sorted(formal + announced, key=re.Match.end)
    if not statements:
        return set()
    final = statements[-1]
    rest = text[final.end() :]
    if _ALTERNATIVE.match(rest) or _SECOND_THOUGHT.search(rest):
        return {each["move"] for each in statements} | set(_NAMED.findall(rest))
    if final in formal and not _NAMED.search(rest):  # It ends as the prompt asks.
        return {final["move"]}
    return {each["move"] for each in statements}
