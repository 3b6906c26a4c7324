"""What an experiment needs of `train_zero`: own losses, exact repeats, and a folder of its own."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from support import command, needs, random_game

import baselines
import uttt_env
from uttt_env import InputError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]
GAME = "othello-6x6"
SMALL = {"games": 24, "games_per_round": 8, "simulations": 4, "batch_size": 64, "workers": 2}


def network(heads=lambda net, x: (net.policy(x), net.value(x).tanh()), dropout=0.0, **layers):
    """`heads` makes the outputs from the features. `layers` are further ones, by their sizes."""
    torch = needs("torch")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.filters = torch.nn.Conv2d(3, 4, 3, padding=1)
            for name, size in ({"policy": 37, "value": 1} | layers).items():
                setattr(self, name, torch.nn.Linear(144, size))

        def forward(self, observations):
            features = self.filters(observations).relu().flatten(1)
            return heads(self, torch.nn.functional.dropout(features, dropout, self.training))

    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Net()


def with_ownership(net, x):
    return {
        "ownership": net.owners(x).tanh().view(-1, 6, 6),
        "policy": net.policy(x),
        "value": net.value(x).tanh(),
    }


def ownership_loss(outputs, batch, weight=1.0):
    extra = (outputs["ownership"] - batch["ownership"]).square().mean()
    return baselines.zero_loss(outputs, batch) | {"ownership": weight * extra}


def train(out, model, **options):
    options = SMALL | {"ratings": 0, "progress": False} | options
    return baselines.train_zero(options.pop("game", GAME), out, model=model, **options)


def stop_after(rounds):
    def callback(progress):
        if progress["rounds"] == rounds:
            raise KeyboardInterrupt

    return callback


def optimisers(torch):
    def with_schedule(parameters):
        optimiser = torch.optim.SGD(parameters, 0.05, momentum=0.9)
        return optimiser, torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: np.exp(-n / 9))

    return {
        "default": None,
        "scheduled": with_schedule,
        "lbfgs": lambda parameters: torch.optim.LBFGS(parameters, 0.05, max_iter=2),
    }


@pytest.mark.parametrize("kind", ["default", "scheduled", "lbfgs", "channels_last", "built-in"])
def test_an_interrupted_run_ends_with_the_same_bits(torch, unexported, tmp_path, kind):
    def weights(out, **options):
        module = None if kind == "built-in" else network(dropout=0.3)
        if kind == "channels_last":
            module.to(memory_format=torch.channels_last)
        options |= {"game": "othello"} if module is None else {}
        torch.rand(1)  # The state of the user's generator must not matter.
        state = torch.get_rng_state()
        with contextlib.suppress(KeyboardInterrupt):
            path = train(out, module, games=37, optimizer=optimisers(torch).get(kind), **options)
            assert torch.equal(state, torch.get_rng_state())
            return needs("safetensors.torch").load_file(path)

    whole = weights(tmp_path / "whole")
    assert weights(tmp_path / "parts", callback=stop_after(2)) is None
    checkpoint = (tmp_path / "parts/checkpoint.pt").read_bytes()
    assert weights(tmp_path / "parts", callback=stop_after(4)) is None
    (tmp_path / "parts/checkpoint.pt").write_bytes(checkpoint)  # as if it had been killed
    torch.testing.assert_close(weights(tmp_path / "parts"), whole, atol=0, rtol=0)
    other = weights(tmp_path / "other", seed=1)
    assert not any(torch.equal(other[name], whole[name]) for name in whole)


def test_a_loss_gets_whole_positions_turned_by_one_symmetry(torch, unexported, tmp_path):
    module, batches, seen = network(with_ownership, owners=36), [], []

    def loss(outputs, batch):
        batches.append(batch)
        return ownership_loss(outputs, batch)

    before = module.owners.weight.clone()
    train(
        tmp_path, module, loss=loss, callback=seen.append, search="puct", simulations=7, ratings=1
    )
    assert not torch.equal(module.owners.weight, before)
    assert [each["games"] for each in seen] == [8, 16, 24]
    assert {"policy", "value", "ownership", "elo", "positions", "minutes"} < set(seen[-1])
    curve = np.genfromtxt(tmp_path / "curve.csv", delimiter=",", names=True)
    assert curve["ownership"] == pytest.approx(seen[-1]["ownership"], abs=1e-4)

    batch = {name: each.numpy() for name, each in batches[-1].items()}
    assert set(batch) == set(baselines.self_play("random", game=GAME, games=1, progress=False))
    assert {each.dtype for each in batch.values()} == {np.dtype(np.float32)}
    rounds = [np.load(path) for path in sorted(tmp_path.glob("replay/*"))]
    games = [m for r in rounds for m in np.split(r["actions"], r["lengths"].cumsum()[:-1])]
    turns = set()
    for row in range(64):
        moves = games[int(batch["games"][row])].tolist()
        end, matches = uttt_env.position(GAME, moves), 0
        for ply, k in np.ndindex(len(moves), 8):
            at = uttt_env.position(GAME, moves[:ply]).transformed(k)
            if not np.array_equal(at.observation().transpose(2, 0, 1), batch["observations"][row]):
                continue
            planes = end.transformed(k).observation() * (1 if end.to_move == at.to_move else -1)
            turns.add(k)
            matches += (
                np.array_equal(batch["ownership"][row], planes[..., 0] - planes[..., 1])
                and np.array_equal(batch["masks"][row], at.action_mask())
                and batch["actions"][row] == uttt_env.Symmetry(GAME, k).action(moves[ply])
            )
        assert matches
    assert len(turns) == 8 and not batch["policies"][batch["masks"] == 0].any()
    assert np.array_equal(batch["margins"], batch["ownership"].sum(axis=(1, 2)))
    visits = 7 * batch["policies"][abs(batch["ownership"]).sum(axis=(1, 2)) > 0]
    assert np.mean(abs(visits - visits.round()).max(axis=1) < 0.01) > 0.8  # Proofs overrule some.


def test_zero_loss_is_the_plain_formula(torch):
    data = baselines.self_play("mcts:9", game=GAME, games=2, progress=False)
    generator, count = torch.Generator().manual_seed(0), len(data["values"])
    logits, wdl = (torch.randn(count, size, generator=generator) for size in (37, 3))
    shares = np.exp(logits.numpy()) * data["masks"]
    shares = np.where(data["masks"], shares / shares.sum(axis=1, keepdims=True), 1)
    score, target = (1 + wdl[:, 0].tanh().numpy()) / 2, (1 + data["values"]) / 2
    terms = baselines.zero_loss({"x": wdl[:, 1], "v": wdl[:, 0].tanh(), "pi": logits}, data)
    assert terms["policy"] == pytest.approx(
        -(data["policies"] * np.log(shares)).sum(1).mean(), 1e-4
    )
    assert terms["value"] == pytest.approx(
        -3 * np.mean(target * np.log(score) + (1 - target) * np.log(1 - score)), 1e-3
    )
    as_shares = {"v": wdl[:, 0].tanh(), "pi": logits.softmax(1)}
    assert baselines.zero_loss(as_shares, data)["policy"] == pytest.approx(terms["policy"].item())
    data["values"] = data["results"] = np.arange(count) % 3 - 1
    expected = torch.nn.functional.cross_entropy(wdl, torch.tensor(1 - data["results"]))
    assert baselines.zero_loss({"wdl": wdl, "pi": logits}, data)["value"] == pytest.approx(
        3 * expected
    )


def test_the_named_heads_are_trained_and_the_others_get_a_warning(torch, unexported, tmp_path):
    def heads(net, x):
        return {
            "moves_left": net.left(x).sigmoid(),
            "policy": net.policy(x),
            "value": net.value(x).tanh(),
        }

    module, fresh = network(heads, left=1), network(heads, left=1)
    with pytest.warns(UserWarning, match=r"no gradient.*: left\.weight, left\.bias\. "):
        train(tmp_path, module)
    assert torch.equal(module.left.weight, fresh.left.weight)
    assert not torch.equal(module.value.weight, fresh.value.weight)
    with pytest.raises(InputError, match=r"never gives a negative value.*value_range"):
        train(tmp_path / "b", network(lambda net, x: (net.policy(x), net.value(x).sigmoid())))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loss": lambda outputs, batch: {"each": outputs[1]}}, r"'each' has shape \(64, 1\)"),
        ({"loss": lambda outputs, batch: {"games": outputs[1].sum()}}, "rename it"),
        ({"loss": lambda outputs, batch: batch["values"].sum()}, "does not depend on any"),
        ({"optimizer": lambda parameters: None}, "must return a torch optimiser"),
    ],
)
def test_a_bad_loss_or_optimiser_is_refused_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train(tmp_path / "run", network(), **options)
    assert not (tmp_path / "run").exists()


def test_no_other_arm_of_an_ablation_takes_over_a_folder(torch, unexported, tmp_path):
    def arm(
        heads=with_ownership, dropout=0.1, weight=1.0, power=1, rate=0.05, decay=1.0, **options
    ):
        module = network(heads, dropout, owners=36)
        module.register_buffer("mask", torch.tensor(options.pop("mask", [1, 1, 0])))
        before = module.policy.weight.clone()

        def loss(outputs, batch):
            return ownership_loss(outputs, batch | {"policies": batch["policies"] ** power}, weight)

        def sgd(parameters):
            optimiser = torch.optim.SGD(parameters, rate)
            return optimiser, torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: decay**n)

        try:
            train(tmp_path, module, loss=loss, optimizer=sgd, **options)
        except InputError:
            assert torch.equal(module.policy.weight, before)
            raise

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    arm()
    stored = files()
    for change in [
        {"heads": lambda net, x: with_ownership(net, x.clamp(max=1))},
        {"heads": lambda net, x: with_ownership(net, x) | {"value": net.value(x.detach()).tanh()}},
        {"dropout": 0.2},
        {"weight": 0.5, "games": 48},
        {"power": 2},
        {"mask": [1, 0, 1]},
        {"rate": 0.01},
        {"decay": 0.999},
        {"games": 16},
    ]:
        with pytest.raises(InputError, match="It is untouched"):
            arm(**change)
        assert files() == stored
    arm()


def test_kept_weights_are_compared_and_a_larger_budget_extends_a_run(torch, tmp_path):
    train(out := tmp_path / "arm/0", module := network(), games=16, keep=2)
    first = (out / "model.onnx").read_bytes()
    train(out, module, games=24)
    assert json.loads((out / "run.json").read_text())["settings"]["games"] == 24
    assert (
        first
        == (out / "checkpoints/000000016.onnx").read_bytes()
        != (out / "model.onnx").read_bytes()
    )

    exported, loaded = baselines.checkpoints(out), baselines.checkpoints(out, model=network())
    assert list(exported) == list(loaded) == [8, 16, 24]
    positions = uttt_env.PositionBatch(random_game(GAME, 0)[:-1])
    shares = [
        [agent.policy_shares(positions) for agent in run.values()] for run in (exported, loaded)
    ]
    np.testing.assert_allclose(*shares, atol=1e-5)
    np.testing.assert_equal(shares[1][-1], uttt_env.make_agent(module).policy_shares(positions))
    assert not np.allclose(shares[0][0], shares[0][-1], atol=1e-4)
    searching = baselines.checkpoints(out, simulations=9)[24]
    assert searching.search(positions[3]).visits.sum() == 9
    with pytest.raises(InputError, match="another module"):
        baselines.checkpoints(
            out, model=network(lambda net, x: (-net.policy(x), net.value(x).tanh()))
        )

    quick = ["--games", 2, "--max-games", 8, "--json"]
    found = json.loads(
        command("compare", out.parent, f"again={out}", "plain=random", *quick).stdout
    )
    assert found["game"] == GAME and [each["name"] for each in found["recipes"]] == [
        "arm",
        "again",
        "plain",
    ]


def test_an_unfinished_run_says_so_and_a_small_budget_is_split_into_rounds(torch, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(
            tmp_path, None, game="othello", games=1000, games_per_round=None, callback=stop_after(2)
        )
    with pytest.warns(UserWarning, match="unfinished"):
        assert list(baselines.checkpoints(tmp_path)) == [100]
    with pytest.warns(UserWarning, match="3 sets of weights, and not 8"):
        train(tmp_path / "b", None, game="othello", keep=8)


def test_init_takes_a_plain_state_dict_and_starts_gently(torch, unexported, tmp_path):
    teacher = network()
    teacher.value.bias.data[:] = 0.25
    torch.save(torch.nn.DataParallel(teacher).state_dict(), tmp_path / "a.pt")
    needs("safetensors.torch").save_file(teacher.state_dict(), tmp_path / "b.safetensors")
    for name in ("a.pt", "b.safetensors"):
        train(tmp_path / name[0], module := network(), init=tmp_path / name)
        assert 0 < abs(module.value.bias.item() - 0.25) < 0.005
    torch.save({"epoch": 3}, tmp_path / "c.pt")
    with pytest.raises(InputError, match="does not hold weights for this module"):
        train(tmp_path / "c", network(), init=tmp_path / "c.pt")


def awkward_modules(torch):
    def autocasting(net, x):
        with torch.autocast("cpu", torch.bfloat16):
            return net.value(x).tanh(), net.policy(x)

    def normalised():
        module = network(
            lambda net, x: (net.policy(x).softmax(1), net.wdl(x), net.value(x).detach()), wdl=3
        )
        module.value.requires_grad_(False)
        torch.nn.utils.weight_norm(module.filters), torch.nn.utils.spectral_norm(module.policy)
        for _ in range(5):  # Until it has run, spectral_norm may divide by nearly nothing.
            module.policy(torch.zeros(1, module.policy.in_features))
        return module

    return {
        "values first, autocast, parallel": lambda: (
            torch.nn.DataParallel(network(autocasting)),
            {},
        ),
        "float16, compiled": lambda: (torch.compile(network().half(), backend="eager"), {}),
        "normalised, probabilities, wdl": lambda: (
            normalised(),
            {"value": 1, "outcomes": "win,draw,loss"},
        ),
    }


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "kind",
    ["values first, autocast, parallel", "float16, compiled", "normalised, probabilities, wdl"],
)
def test_the_export_of_an_awkward_module_plays_as_it_does(torch, tmp_path, kind):
    module, options = awkward_modules(torch)[kind]()
    path = train(tmp_path, module, games=48, **options)
    assert max(each.abs().max() for each in module.parameters()) < 2
    assert ("float16" in kind) == (next(module.parameters()).dtype == torch.float16)
    assert "filters.bias" in needs("safetensors.torch").load_file(tmp_path / "model.safetensors")
    assert Path(__file__).name.encode() not in path.read_bytes()

    at = random_game(GAME, 0)[9]
    planes = {"observations": at.observation().transpose(2, 0, 1)[None].astype(np.float32)}
    logits, values = needs("onnxruntime").InferenceSession(path).run(["logits", "values"], planes)
    assert logits.shape == (1, 37) and values.size == 1
    own, exported = (
        uttt_env.make_agent("puct:0", model=model, **stated).search_batch(
            uttt_env.PositionBatch([at]), [0]
        )
        for model, stated in ((module, options), (path, {}))
    )
    np.testing.assert_allclose(own.priors, exported.priors, atol=0.01)
    np.testing.assert_allclose(own.root_values, exported.root_values, atol=0.01)


def test_an_export_that_plays_otherwise_is_not_returned(torch, tmp_path):
    def heads(net, x):
        return (-1 if torch.compiler.is_exporting() else 1) * net.policy(x), net.value(x).tanh()

    with pytest.warns(UserWarning, match="computes other numbers"):
        assert train(tmp_path, network(heads), games=8).name == "model.safetensors"
    assert not list(tmp_path.rglob("*.onnx"))


def test_each_thread_of_self_play_has_one_of_torchs(torch, unexported, tmp_path, monkeypatch):
    for file in ("learner", "rounds"):
        monkeypatch.setattr(f"baselines.learn.zero.{file}.core_count", lambda: 4)
    counts = set()

    def heads(net, x):
        counts.add((net.policy.weight.requires_grad, torch.get_num_threads()))
        return net.policy(x), net.value(x).tanh()

    train(tmp_path, network(heads), workers=4, games=8)
    assert (True, 2) in counts and (False, 1) in counts and (False, 2) not in counts
