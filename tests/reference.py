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
    def __init__(self):
        self.discs, self.to_move = {(3, 3): 1, (3, 4): 0, (4, 3): 0, (4, 4): 1}, 0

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
            for a in range(64)
            if divmod(a, 8) not in self.discs and self.flips(divmod(a, 8), player)
        ]

    def legal(self):
        return self.placements(self.to_move) or ([64] if self.placements(1 - self.to_move) else [])

    def play(self, action):
        if action != 64:
            for square in [*self.flips(divmod(action, 8), self.to_move), divmod(action, 8)]:
                self.discs[square] = self.to_move
        self.to_move = 1 - self.to_move

    def lead(self):
        """The mover's, in discs."""
        return sum(1 if owner == self.to_move else -1 for owner in self.discs.values())

    def winner(self):
        return None if self.lead() == 0 else self.to_move if self.lead() > 0 else 1 - self.to_move

    def observation(self):
        me, legal = self.to_move, self.legal()
        owners = [self.discs.get(divmod(action, 8)) for action in range(64)]
        planes = [[owner == me, owner == 1 - me, a in legal] for a, owner in enumerate(owners)]
        return np.array(planes, np.int8).reshape(8, 8, 3)


def new(game, moves=()):
    state = Othello() if game == "othello" else Uttt(majority=game == "uttt-codingame")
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
