"""A position as text: `*` is playable, and the last move is in brackets."""

from uttt_env.render.view import View

_COLOURS = {"X": "1;34", "O": "1;31", "*": "1;32", ".": "2", "=": "2"}


def draw(view: View, colour: bool = False) -> str:
    """The board, with the blocks' owners beside it if it has several."""

    def paint(symbol: str) -> str:
        return f"\x1b[{_COLOURS[symbol]}m{symbol}\x1b[0m" if colour else symbol

    def cell(index: int) -> str:
        symbol = paint("*" if index in view.playable else "XO."[view.owners[index]])
        return f"[{symbol}]" if index == view.last else f" {symbol} "

    def in_blocks(cells: list[str], gap: str) -> str:
        return gap.join("".join(cells[i : i + view.block]) for i in range(0, view.side, view.block))

    across = view.side // view.block
    lines = ["  " + in_blocks([f" {chr(ord('a') + c)} " for c in range(view.side)], " ")]
    for row in range(view.side):
        if row and row % view.block == 0:
            lines.append("  " + in_blocks(["---"] * view.side, "+"))
        lines.append(
            f"{row + 1} " + in_blocks([cell(row * view.side + c) for c in range(view.side)], "|")
        )
        if across > 1 and row < across:
            owners = view.block_owners[row * across : (row + 1) * across]
            lines[-1] += "   " + " ".join(paint("XO=."[owner]) for owner in owners)
    if across > 1:
        lines[0] += "   boards"
    return "\n".join(line.rstrip() for line in [*lines, view.caption])
