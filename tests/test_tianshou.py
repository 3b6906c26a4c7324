import gymnasium
import pytest
from support import IDS, needs

import uttt_env

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::uttt_env.IllegalMoveWarning")]


def dqn(env):
    module = needs("tianshou.algorithm.modelfree.dqn")
    network = needs("tianshou.utils.net.common").Net(
        state_shape=(8, 8, 3), action_shape=65, hidden_sizes=[16]
    )
    policy = module.DiscreteQLearningPolicy(
        model=network, action_space=env.action_space, eps_training=0.3
    )
    return module.DQN(
        policy=policy, optim=needs("tianshou.algorithm.optim").AdamOptimizerFactory(lr=0.01)
    )


def learn(algorithm, make_env):
    data, envs = needs("tianshou.data"), needs("tianshou.env").DummyVectorEnv([make_env] * 2)
    buffer = data.VectorReplayBuffer(1000, 2)
    before = [parameter.detach().clone() for parameter in algorithm.parameters()]
    with needs("tianshou.utils.torch_utils").policy_within_training_step(algorithm.policy):
        stats = data.Collector(algorithm, envs, buffer, exploration_noise=True).collect(
            n_episode=4, reset_before_collect=True
        )
        algorithm.update(buffer=buffer, sample_size=64)
    assert stats.lens.min() > 4 and abs(stats.returns).max() == 1
    assert any((old != new).any() for old, new in zip(before, algorithm.parameters(), strict=True))


def test_the_single_agent_environment():
    def make_env():
        return gymnasium.make(IDS["othello"], observation_format="tianshou")

    learn(dqn(make_env()), make_env)


def test_the_aec_environment():
    def make_env():
        return needs("tianshou.env").PettingZooEnv(uttt_env.env("othello"))

    env, marl = make_env(), needs("tianshou.algorithm.multiagent.marl")
    learn(marl.MultiAgentOffPolicyAlgorithm(algorithms=[dqn(env), dqn(env)], env=env), make_env)
