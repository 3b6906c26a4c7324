"""The rules again, slowly and plainly, with no code from the package."""

import copy

import numpy as np

TRIPLES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def line_owner(nine):
    for a, b, c in TRIPLES:
        if nine[a] in (0, 1) and nine[a] == nine[b] == nine[c]:
            return nine[a]
    return None


class Uttt:
    def __init__(self, majority):
        self.majority, self.to_move, self.sent_to = majority, 0, None
        self.cells = [[None] * 9 for _ in range(9)]

    @staticmethod
    def locate(action):
        row, column = divmod(action, 9)
        return row // 3 * 3 + column // 3, row % 3 * 3 + column % 3

    def boards(self):
        owners = [line_owner(board) for board in self.cells]
        return [
            "drawn" if o is None and None not in b else o
            for o, b in zip(owners, self.cells, strict=True)
        ]

    def legal(self):
        boards = self.boards()
        if line_owner(boards) is not None:
            return []
        allowed = [b for b in range(9) if boards[b] is None]
        allowed = [self.sent_to] if self.sent_to in allowed else allowed
        places = {action: self.locate(action) for action in range(81)}
        return [a for a, (b, c) in places.items() if b in allowed and self.cells[b][c] is None]

    def play(self, action):
        board, self.sent_to = self.locate(action)
        self.cells[board][self.sent_to] = self.to_move
        self.to_move = 1 - self.to_move

    def winner(self):
        boards = self.boards()
        if line_owner(boards) is None and self.majority and boards.count(0) != boards.count(1):
            return int(boards.count(1) > boards.count(0))
        return line_owner(boards)

    def observation(self):
        me, legal, boards, planes = self.to_move, self.legal(), self.boards(), []
        for action in range(81):
            b, c = self.locate(action)
            mark, board = self.cells[b][c], boards[b]
            planes.append(
                [
                    mark == me,
                    mark == 1 - me,
                    action in legal,
                    board == me,
                    board == 1 - me,
                    board == "drawn",
                ]
            )
        return np.array(planes, np.int8).reshape(9, 9, 6)


class Othello:
    def __init__(self, side=8):
        low, high = side // 2 - 1, side // 2
        self.discs = {(low, low): 1, (low, high): 0, (high, low): 0, (high, high): 1}
        self.side, self.squares, self.to_move = side, side * side, 0

    def flips(self, square, player):
        turned = []
        for down in (-1, 0, 1):
            for across in (-1, 0, 1):
                run, at = [], (square[0] + down, square[1] + across)
                while self.discs.get(at) == 1 - player:
                    run.append(at)
                    at = at[0] + down, at[1] + across
                turned += run if self.discs.get(at) == player else []
        return turned

    def placements(self, player):
        return [
            a
            for a in range(self.squares)
            if divmod(a, self.side) not in self.discs and self.flips(divmod(a, self.side), player)
        ]

    def legal(self):
        return self.placements(self.to_move) or (
            [self.squares] if self.placements(1 - self.to_move) else []
        )

    def play(self, action):
        if action != self.squares:
            for square in [
                *self.flips(divmod(action, self.side), self.to_move),
                divmod(action, self.side),
            ]:
                self.discs[square] = self.to_move
        self.to_move = 1 - self.to_move

    def lead(self):
        """The mover's, in discs."""
        return sum(1 if owner == self.to_move else -1 for owner in self.discs.values())

    def winner(self):
        return None if self.lead() == 0 else self.to_move if self.lead() > 0 else 1 - self.to_move

    def observation(self):
        me, legal = self.to_move, self.legal()
        owners = [self.discs.get(divmod(action, self.side)) for action in range(self.squares)]
        planes = [[owner == me, owner == 1 - me, a in legal] for a, owner in enumerate(owners)]
        return np.array(planes, np.int8).reshape(self.side, self.side, 3)


class TicTacToe:
    def __init__(self):
        self.cells, self.to_move = [None] * 9, 0

    def legal(self):
        empty = [cell for cell in range(9) if self.cells[cell] is None]
        return empty if self.winner() is None else []

    def play(self, action):
        self.cells[action], self.to_move = self.to_move, 1 - self.to_move

    def winner(self):
        return line_owner(self.cells)

    def observation(self):
        planes = [[mark == self.to_move, mark == 1 - self.to_move] for mark in self.cells]
        return np.array(planes, np.int8).reshape(3, 3, 2)


STARTS = {
    "uttt": lambda: Uttt(majority=False),
    "uttt-codingame": lambda: Uttt(majority=True),
    "othello": Othello,
    "othello-6x6": lambda: Othello(side=6),
    "tic-tac-toe": TicTacToe,
}


def new(game, moves=()):
    state = STARTS[game]()
    for action in moves:
        state.play(action)
    return state


def negamax(state, depth, judge):
    """Each move's value with no pruning. `judge(state, is_over)` scores leaves for their mover."""
    values = {}
    for action in state.legal():
        child = copy.deepcopy(state)
        child.play(action)
        over = not child.legal()
        values[action] = -(
            judge(child, over)
            if over or depth == 1
            else max(negamax(child, depth - 1, judge).values())
        )
    return values


def outcome(state, is_over=True):
    return {None: 0, state.to_move: 1, 1 - state.to_move: -1}[state.winner()] if is_over else 0
