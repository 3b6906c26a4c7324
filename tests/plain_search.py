"""PUCT and Gumbel search, slow and plain, on `Position`. Scores are from 0 to 1 for the mover."""

import math

import numpy as np


class Node:
    def __init__(self, position, prior=1.0):
        self.position, self.prior, self.children = position, prior, {}
        self.visits, self.total = 0, 0.0  # for the player who moved here
        self.proof = None  # that player's exact score, once it is known

    @property
    def mean(self):
        return self.total / self.visits if self.proof is None else self.proof


def simulate(node, net, choose, is_root=False):
    """One simulation. Returns the score of the player who moved into `node`."""
    at = node.position
    if at.is_over:
        node.proof = 0.5 if at.winner is None else float(at.winner != at.to_move)
    if node.proof is not None:
        score = node.proof
    elif not node.children:
        logits, values = net(at.observation()[None], at.action_mask()[None] == 1)
        weights = {action: math.exp(logits[0, action]) for action in at.legal_actions()}
        node.children = {a: Node(at.play(a), w / sum(weights.values())) for a, w in weights.items()}
        node.estimate = (1 + float(values[0])) / 2
        score = 1 - node.estimate
    else:
        score = 1 - simulate(node.children[choose(node, is_root)], net, choose)
        proofs = [child.proof for child in node.children.values()]
        if 1 in proofs or None not in proofs:
            node.proof = 1 - max(proof for proof in proofs if proof is not None)
    node.visits, node.total = node.visits + 1, node.total + score
    return score


def search(position, net, simulations, choose):
    root = Node(position)
    while root.visits <= simulations and root.proof is None:
        simulate(root, net, choose, is_root=True)
    return root


def not_lost(node):
    return {action: child for action, child in node.children.items() if child.proof != 0}


def puct(c, first_play_reduction):
    def choose(node, is_root):
        def score(child):
            mean = (
                child.total / child.visits if child.visits else node.estimate - first_play_reduction
            )
            bonus = c * child.prior * math.sqrt(node.visits) / (1 + child.visits)
            return (0.5 if child.proof == 0.5 else mean) + bonus

        return max(not_lost(node), key=lambda action: score(node.children[action]))

    return choose


def improved_logits(node, c_scale=0.1, rescale=True):
    visited = [child for child in node.children.values() if child.visits]
    visits, mixed = sum(child.visits for child in visited), node.estimate
    if visited:
        mean = np.average(
            [child.mean for child in visited], weights=[child.prior for child in visited]
        )
        mixed = (mixed + visits * mean) / (1 + visits)
    values = {a: child.mean if child.visits else mixed for a, child in node.children.items()}
    spread = max(np.ptp([mixed, *values.values()]), 5e-9) if rescale else 1
    scale = (50 + max(child.visits for child in node.children.values())) * c_scale / spread
    return {a: math.log(node.children[a].prior) + scale * (q - mixed) for a, q in values.items()}


def halving_schedule(moves, simulations):
    """For each simulation, the visits that its move must have."""
    if moves == 1:
        return list(range(simulations))
    schedule, visits, phases = [], 0, math.ceil(math.log2(moves))
    while len(schedule) < simulations:
        for _ in range(max(1, simulations // (phases * moves))):
            schedule, visits = schedule + [visits] * moves, visits + 1
        moves = max(2, moves // 2)
    return schedule


def gumbel(simulations, considered=16, **constants):
    def choose(node, is_root):
        logits = improved_logits(node, **constants)
        if is_root:
            due = halving_schedule(min(considered, len(logits)), simulations)[node.visits - 1]
            return max((a for a in logits if node.children[a].visits == due), key=logits.get)
        total = sum(map(math.exp, logits.values()))
        is_for_open_moves = (node.visits - 1) % 8 == 0
        return max(
            (a for a in not_lost(node) if not is_for_open_moves or node.children[a].proof is None),
            key=lambda a: math.exp(logits[a]) / total - node.children[a].visits / node.visits,
        )

    return choose
