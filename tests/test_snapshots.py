"""Frozen copies of models, and pools of networks."""

import gymnasium
import numpy as np
import pytest
from support import IDS, first_legal, needs, random_steps

import baselines
import uttt_env


def test_a_snapshot_of_a_policy_object():
    class Preferring:
        def __init__(self):
            self.scores = np.arange(81.0)

        def __call__(self, observations, masks):
            return masks * self.scores

    live, start = Preferring(), uttt_env.position("uttt")
    frozen = baselines.snapshot(live, name="early")
    live.scores[7] = 99
    assert (str(frozen), frozen.act(start), uttt_env.make_agent(live).act(start)) == (
        "early",
        80,
        7,
    )
    for other in (first_legal, "random", uttt_env.make_agent("random")):
        with pytest.raises(uttt_env.InputError, match="the model itself"):
            baselines.snapshot(other)


def torch_pool():
    """Modules of each kind that a team must tell apart, with the options of their agents."""
    torch = needs("torch")
    torch.manual_seed(0)

    class Network(torch.nn.Module):
        def __init__(self, finish=lambda logits: logits):
            super().__init__()
            self.dropout, self.layer = torch.nn.Dropout(), torch.nn.Linear(192, 65)
            # Sums of these are exact, so they do not depend on the batch.
            self.layer.weight.data = torch.randint(-64, 64, (65, 192)) / 256
            self.layer.bias.data, self.finish = torch.zeros(65), finish

        def forward(self, observations):
            return self.finish(self.layer(self.dropout(observations.flatten(1))))

    class WithMasks(Network):
        def forward(self, observations, masks):
            return super().forward(observations).masked_fill(~masks, -torch.inf)

    class Merging(Network):
        def train(self, mode=True):
            self.finish = torch.positive if mode else torch.negative
            return super().train(mode)

    return [
        *((Network(), {}) for _ in range(3)),
        *((Network().eval(), {"sample": True}) for _ in range(2)),
        (Network(), {"sample": True, "temperature": 0.3}),
        (Network().double(), {}),
        (Network(), {"layout": "channels_first"}),
        (Network(lambda logits: (logits[:, 0], logits)), {}),
        (Network(lambda logits: {"logits": logits}), {"sample": True}),
        (Network(lambda logits: logits.softmax(1)), {"sample": True}),
        (WithMasks(), {"sample": True}),
        (Merging(), {}),
    ]


@pytest.mark.slow
def test_networks_in_a_pool_play_as_each_does_alone():
    class Alone(uttt_env.BatchAgent):
        def __init__(self, agent):
            self.act_batch = agent.act_batch

    pool = torch_pool()
    modes = [module.dropout.training for module, _ in pool]
    agents = [uttt_env.make_agent(module, **options) for module, options in pool]
    games = []
    for opponents in (agents, list(map(Alone, agents))):
        envs = gymnasium.make_vec(IDS["othello"], 100, opponent=[*opponents, "random"])
        envs.reset(seed=0)
        games.append([step[0].tobytes() for step in random_steps(envs, 50)])
    assert games[0] == games[1]
    assert [module.dropout.training for module, _ in pool] == modes
    assert pool[-1][0].finish.__name__ == "positive"


@pytest.mark.slow
def test_a_network_that_goes_wrong_in_a_pool_is_named():
    (good, _), (bad, _), *_ = torch_pool()
    pool = [baselines.snapshot(good, name="good"), bad]
    envs = gymnasium.make_vec(IDS["othello"], 20, opponent=pool, seat=1)
    envs.reset(seed=0)
    bad.finish = lambda logits: logits * np.nan
    with pytest.warns(uttt_env.IllegalMoveWarning, match="torch:Network .* NaN"):
        drawn = envs.reset(seed=0)[1]["opponent"]
    assert np.array_equal(next(random_steps(envs, 1))[1], drawn)
    bad.finish = lambda logits: 1 / 0
    with pytest.raises(uttt_env.AgentError, match=r"torch:Network failed .* ZeroDivisionError"):
        envs.reset(seed=0)
    assert bad.dropout.training


@pytest.mark.slow
def test_a_snapshot_keeps_its_play_and_takes_the_environments_layout():
    torch = needs("torch")
    module, _ = torch_pool()[0]
    module.last_output = module(torch.zeros(1, 192))  # `deepcopy` refuses this.
    weights, frozen = module.layer.weight.detach().clone().numpy(), baselines.snapshot(module)
    module.layer.weight.data.neg_()
    assert module.training and module.layer.weight.requires_grad

    def expected(observations, masks):
        return observations.transpose(0, 3, 1, 2).reshape(len(masks), -1) @ weights.T

    games = []
    for opponent in (frozen, expected):
        envs = gymnasium.make_vec(
            IDS["othello"], 4, opponent=opponent, observation_format="channels_first"
        )
        envs.reset(seed=0)
        games.append([step[0].tobytes() for step in random_steps(envs, 20)])
    assert games[0] == games[1]
