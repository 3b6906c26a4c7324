import gymnasium
import pytest
from support import IDS, needs

import uttt_env

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::uttt_env.IllegalMoveWarning")]


def learn(env, observation, mask, action, reward, size, actions):
    """Collect masked games, and take one policy-gradient step on them."""
    torch, modules, nn = needs("torch"), needs("torchrl.modules"), needs("tensordict.nn")
    layer = torch.nn.Linear(size, actions)
    logits = nn.TensorDictModule(
        lambda planes: layer(planes.float().flatten(-3)), [observation], ["logits"]
    )
    actor = modules.ProbabilisticActor(
        logits,
        {"logits": "logits", "mask": mask},
        [action],
        distribution_class=modules.MaskedCategorical,
        default_interaction_type="random",
    )
    with torch.no_grad():
        data = env.rollout(200, actor, break_when_any_done=False)
    assert data["next", "done"].any() and data["next", reward].abs().max() == 1
    before = layer.weight.detach().clone()
    loss = -(actor.get_dist(data).log_prob(data[action]) * data["next", reward].squeeze(-1)).mean()
    loss.backward()
    torch.optim.SGD(layer.parameters(), 0.1).step()
    assert (layer.weight != before).any()


def test_the_single_agent_environment():
    env = needs("torchrl.envs").GymEnv(
        IDS["uttt"], observation_format="torchrl", categorical_action_encoding=True
    )
    learn(env, "observation", "action_mask", "action", "reward", 486, 81)


def test_the_vector_environment():
    native = gymnasium.make_vec(
        IDS["othello"], 4, observation_format="torchrl", autoreset_mode="disabled"
    )
    env = needs("torchrl.envs").GymWrapper(native, categorical_action_encoding=True)
    learn(env, "observation", "action_mask", "action", "reward", 192, 65)


def test_the_aec_environment():
    wrapper = needs("torchrl.envs").PettingZooWrapper
    group = {"players": ["player_0", "player_1"]}
    env = wrapper(uttt_env.env("othello"), use_mask=True, categorical_actions=True, group_map=group)
    keys = [
        ("players", "observation", "observation"),
        *(("players", key) for key in ("action_mask", "action", "reward")),
    ]
    learn(env, *keys, 192, 65)
