"""Self-play in groups, the replay buffer on its device, and runs that go on or are refused."""

import base64
import errno
import json
import os
import pickle
import shutil
import threading
import time
import warnings
import zipfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import pytest
from support import SAMPLES, command, local_cluster, match, needs
from test_trainer import GAME, network, train

import baselines
import uttt_env
from baselines.learn.data import loading
from baselines.learn.data.examples import as_arrays, examples_of_records
from baselines.learn.zero.settings import zero_settings
from baselines.storage.folder import read_manifest, recorded_defaults
from uttt_env import InputError
from uttt_env.games.description import find_game
from uttt_env.threads import core_count

slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def settings(out, gpu=False, model="mlp", **stated):
    return zero_settings(out, {"game": "uttt", **stated}, model, None, gpu)


def test_the_defaults_follow_the_device_and_what_is_stated(tmp_path):
    def sizes(**options):
        found = settings(tmp_path, **options)
        return found.games_at_once, found.games_per_round

    assert sizes() == sizes(gpu=True, model=None) == (512, 512)
    assert sizes(gpu=True) == (8192, 8192) and settings(tmp_path, gpu=True).batch_size == 4096
    assert sizes(gpu=True, games_per_round=100) == (100, 100)
    assert sizes(games_at_once=3000) == (3000, 3000)
    assert sizes(games_per_round=3000) == (512, 3000)
    assert sizes(simulations=400) == (128, 128)
    with pytest.raises(InputError, match="Raise games_per_round"):
        sizes(games_at_once=64, games_per_round=32)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"precision": "bf16", "model": "mlp"}, "Did you mean 'bfloat16'"),
        ({"precision": "bfloat16"}, "need model="),
        ({"compile": 1, "model": "mlp"}, "compile must be True or False, not 1"),
        ({"games_at_once": 2.5}, "games_at_once must be a whole number"),
        ({"games_at_once": True}, "games_at_once must be a whole number"),
        ({"games_at_once": 10**7}, "from 1 to 1,000,000"),
        ({"reuse": float("nan")}, "reuse must be from 0.1 to 100"),
        ({"layout": "flat"}, "layout says how to read a module, so it needs model="),
        ({"callback": 3}, "callback must be a function"),
    ],
)
def test_a_bad_setting_gets_one_line(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        baselines.train_zero("uttt", tmp_path / "run", **options)
    assert "\n" not in str(refusal.value) and not (tmp_path / "run").exists()


def test_numpys_numbers_are_recorded_as_plain_ones():
    found = baselines.ZeroSettings(games=np.int64(5), reuse=np.float32(2), soap=np.True_)
    assert json.dumps([found.games, found.reuse, found.soap]) == "[5, 2.0, true]"


def test_an_earlier_run_keeps_its_defaults_but_not_what_was_stated(tmp_path):
    """This is how 0.2.0 recorded `train_zero("uttt", out, model="mlp", reuse=3)`."""
    recorded = {"command": "train zero", "game": "uttt", "minutes": 10.0, "seed": 0, "hidden": 128}
    recorded |= {"simulations": 16, "reuse": 3.0, "learning_rate": 0.003, "model": "BoardsMlp"}
    manifest = {"format": "uttt-env run", "version": 1, "settings": recorded}
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    found = settings(tmp_path, gpu=True)
    assert (found.simulations, found.trace_decay, found.games_at_once) == (16, 0.8, 512)
    assert found.reuse != read_manifest(tmp_path).settings["reuse"] == 3


def test_a_folder_cannot_name_code_as_a_default(tmp_path):
    recorded = {"command": "train league", "ladder": ["py:evil.py"], "clip": 0.1}
    manifest = {"format": "uttt-env run", "version": 2, "settings": recorded}
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"defaulted": ["ladder", "clip"]}))
    assert recorded_defaults(tmp_path, "train league") == {"clip": 0.1}


def weights_of(path):
    return needs("safetensors.torch").load_file(path)


@slow
@pytest.mark.parametrize("kind", ["module", "built-in"])
def test_the_weights_do_not_depend_on_the_workers(torch, unexported, tmp_path, kind):
    def weights(name, **options):
        module = network(dropout=0.3) if kind == "module" else None
        options |= {"games": 140, "games_per_round": 70, "games_at_once": 40}
        options |= {"game": "othello"} if module is None else {"solved_cells": 6}
        return weights_of(train(tmp_path / name, module, **options))

    first = weights("one", workers=1)
    torch.testing.assert_close(weights("many", workers=16), first, atol=0, rtol=0)
    if kind == "built-in":
        with ProcessPoolExecutor(3) as pool:
            torch.testing.assert_close(weights("pool", executor=pool), first, atol=0, rtol=0)


@slow
def test_groups_share_one_copy_of_the_weights_in_large_calls(torch, unexported, tmp_path):
    calls = []

    def heads(net, x):
        net.features = x  # Another group's call must not replace this.
        if not net.policy.weight.requires_grad:
            calls.append((threading.get_ident(), id(net), net.policy.weight.data_ptr(), len(x)))
        return net.policy(net.features), net.value(net.features).tanh()

    train(tmp_path, network(heads), games=3072, games_at_once=3072, games_per_round=None, reuse=0.1)
    threads, layers, weights, rows = map(set, zip(*calls, strict=True))
    assert (len(threads), len(layers), len(weights), max(rows)) == (3, 3, 1, 1024)


@slow
def test_self_play_goes_on_during_ratings_exports_and_callbacks(torch, tmp_path):
    """The third round is held up until the second has been rated and exported."""
    is_recorded, has_gone_on = threading.Event(), threading.Event()
    module = network()
    first_weights = module.policy.weight.detach().clone()

    def hold_up_the_later_rounds(net, inputs):
        is_self_play = threading.current_thread().name.startswith("uttt-self-play")
        if is_self_play and not torch.equal(net.policy.weight, first_weights):
            assert is_recorded.wait(60)
            has_gone_on.set()

    def callback(progress):
        if progress["rounds"] == 2:
            assert "elo" in progress and (tmp_path / "checkpoints/000000016.onnx").exists()
            is_recorded.set()
            assert has_gone_on.wait(60)

    module.register_forward_pre_hook(hold_up_the_later_rounds)
    train(tmp_path, module, games=32, keep=2, ratings=2, callback=callback)
    assert has_gone_on.is_set()


@slow
@pytest.mark.parametrize("kind", ["module", "built-in", "rich"])
def test_no_step_leaves_the_device_or_waits_for_it(torch, kind):
    """On torch's `meta` device, reading a number or mixing in a CPU's tensor is an error."""
    from baselines.learn.networks.integer import BuiltInNetwork
    from baselines.learn.networks.module import ModuleNetwork
    from baselines.learn.runs.settings import take_model_options
    from baselines.learn.zero.learner import Learner, Step

    if kind == "module":
        trained = ModuleNetwork("resnet", "othello", 0, take_model_options({}))
    else:
        trained = BuiltInNetwork("othello", 0, 128, kind == "rich", None)
    trained.module.to("meta")

    def loss(outputs, batch):
        assert {each.device.type for each in batch.values()} == {"meta"}
        return baselines.zero_loss(outputs, batch)

    learner = Learner(trained, baselines.ZeroSettings(game="othello", soap=True), loss)
    examples = examples_of_records(match("random", "random", game="othello", games=2).records[:])
    (table := learner.new_table(100)).write(0, learner.arrays(examples.columns()))
    for batch in learner.batches(table, np.arange(60), 2, np.random.default_rng(0)):
        assert learner._step(Step(batch, 0.0))["policy"].is_meta


@slow
def test_a_batch_on_the_device_is_the_arrays_through_their_symmetries(torch, game):
    from baselines.learn.data.on_device import DevicePositions

    examples = examples_of_records(match("random", "random", game=game, games=2).records[:])
    arrays, count = as_arrays(find_game(game), examples.columns()), len(examples)
    table = DevicePositions(find_game(game), arrays, 50, torch.device("cpu"))
    table.write(7, arrays)  # It holds only the last 50.
    chosen, turns = np.arange(count - 48, count), np.arange(48) % 8
    batch = table.batch(torch.tensor((chosen + 7) % 50), torch.tensor(turns))
    for place, (row, k) in enumerate(zip(chosen, turns.tolist(), strict=True)):
        symmetry = uttt_env.Symmetry(game, k)
        expected = {
            "observations": symmetry.observation(arrays["observations"][row]),
            "masks": symmetry.policy(arrays["masks"][row]),
            "policies": symmetry.policy(arrays["policies"][row]),
            "actions": symmetry.action(int(arrays["actions"][row])),
            "values": arrays["values"][row],
        }
        np.testing.assert_equal({name: batch[name][place].numpy() for name in expected}, expected)


@slow
def test_the_replay_buffer_keeps_the_latest_positions_and_resumes_from_its_files(torch, tmp_path):
    from baselines.learn.networks.integer import BuiltInNetwork
    from baselines.learn.zero.learner import Learner
    from baselines.learn.zero.replay import Replay

    chosen = baselines.ZeroSettings(replay_capacity=1000, reuse=100, batch_size=30_000)
    learner = Learner(BuiltInNetwork("uttt", 0, 128, False, None), chosen, baselines.zero_loss)
    replay, resumed = (Replay(chosen, learner, tmp_path) for _ in range(2))
    values = []
    replay.open(rounds=0, games=0, positions=0)
    for number in range(6):
        examples = examples_of_records(match("random", "random", games=6, seed=number).records[:])
        examples.values[:] = len(values) + np.arange(len(examples))
        values += examples.values.tolist()
        replay.add(examples)
    replay.delete_old_files()
    assert len(values) > 2000 and len(list(tmp_path.iterdir())) == 3
    resumed.load_state_dict(replay.state_dict())
    resumed.open(rounds=6, games=36, positions=len(values))
    drawn, again = (next(r.batches(0, np.random.default_rng(0))).batch for r in (replay, resumed))
    torch.testing.assert_close(drawn, again, atol=0, rtol=0, equal_nan=True)
    assert set(drawn["values"].tolist()) == set(values[-1000:])
    last = drawn["values"].argmax()
    assert drawn["games"][last] == 35 and drawn["actions"][last] == examples.actions[-1]


@slow
def test_a_module_learns_solved_endings_with_their_margins(torch, unexported, tmp_path):
    train(tmp_path, network(), games=8, solved_cells=8, margin_weight=0.5)
    with np.load(tmp_path / "replay/00000000.npz") as stored:
        moves, values = (stored[name][: stored["lengths"][0]] for name in ("actions", "values"))
    for ply in range(len(moves) - 6, len(moves)):
        score = baselines.solve(uttt_env.position(GAME, moves[:ply].tolist())).score
        assert values[ply] == pytest.approx((np.sign(score) + np.tanh(score / 9)) / 2, abs=1e-5)


@slow
@pytest.mark.parametrize("offset", [0, 1000])
def test_bfloat16_is_used_unless_the_outputs_go_wrong_in_it(torch, unexported, tmp_path, offset):
    types = set()

    def heads(net, x):
        if len(x) in (64, 4):  # a batch of training, or of one group
            types.add((net.policy.weight.requires_grad, net.policy(x).dtype))
        return (net.policy(x) + offset) - offset, net.value(x).tanh()

    def loss(outputs, batch):
        assert outputs[0].dtype == torch.float32
        return baselines.zero_loss(outputs, batch)

    path = train(tmp_path, network(heads), precision="bfloat16", loss=loss)
    assert {each.dtype for each in weights_of(path).values()} == {torch.float32}
    in_bfloat16 = {is_training for is_training, dtype in types if dtype == torch.bfloat16}
    assert in_bfloat16 == (set() if offset else {True, False})


@slow
def test_a_compiled_run_compiles_once_and_learns_the_same(torch, unexported, tmp_path, monkeypatch):
    graphs, real = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda module: real(module, backend=backend))
    monkeypatch.setattr("baselines.learn.zero.learner.core_count", lambda: 4)  # Self-play has one.
    torch.compiler.reset()
    plain, compiled = (
        weights_of(train(tmp_path / str(each), "mlp", games=32, compile=each))
        for each in (False, True)
    )
    torch.testing.assert_close(plain, compiled, atol=1e-5, rtol=0)
    assert len(graphs) == 2  # for training, and for self-play


@slow
def test_nan_stops_a_run_and_leaves_the_module_whole(torch, unexported, tmp_path):
    module, calls = network(), []

    def loss(outputs, batch):
        calls.append(1)
        return outputs[0].mean() * (float("nan") if len(calls) > 5 else 1)

    with pytest.raises(InputError, match="gave NaN"):
        train(tmp_path, module, loss=loss)
    assert all(each.isfinite().all() for each in module.parameters())


@slow
def test_a_last_step_that_leaves_nan_is_not_saved(torch, unexported, tmp_path):
    def loss(outputs, batch):  # It is 0, and its gradient is NaN.
        return (0 * outputs[0].sum() + 0 * outputs[1].sum()).sqrt()

    with pytest.raises(InputError, match="gave NaN"):
        train(tmp_path, module := network(), loss=loss, games=8, reuse=0.1)
    assert all(each.isfinite().all() for each in module.parameters())
    assert not list(tmp_path.rglob("*.safetensors"))


@slow
def test_the_rounds_of_warming_up_are_saved_if_they_are_long(torch, unexported, tmp_path):
    saved = []

    def callback(progress):
        saved.append(torch.load(tmp_path / "checkpoint.pt")["counters"].get("rounds"))

    train(tmp_path, network(), checkpoint_seconds=1e-6, callback=callback)
    assert saved == [1, 2, 3]


@slow
def test_the_time_that_a_resumed_run_takes_to_load_is_not_spent(torch, tmp_path, monkeypatch):
    replay, seen = needs("baselines.learn.zero.replay").Replay, []
    train(tmp_path, None, game="uttt")
    load, clock, delays = replay.open, time.monotonic, []
    monkeypatch.setattr(replay, "open", lambda *counts: delays.append(3600) or load(*counts))
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(delays))
    train(tmp_path, None, game="uttt", games=32, callback=seen.append)
    assert delays and seen[-1]["minutes"] < 30


@pytest.mark.parametrize(
    "call",
    [
        lambda out: baselines.train_zero("uttt", out),
        lambda out: baselines.train_imitate(SAMPLES / "dataset-v2", out),
        lambda out: baselines.train_league("uttt", out),
        lambda out: baselines.train_ppo("uttt", out),
        lambda out: baselines.make_dataset("random", out),
        baselines.load_dataset,
        baselines.checkpoints,
    ],
)
def test_a_folder_that_is_no_path_gets_one_line(call):
    with pytest.raises(InputError, match="Expected the path of a folder, not None"):
        call(None)


@slow
def test_the_same_call_makes_an_export_that_had_failed(torch, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="could not be exported"):
        patch.setattr(torch.onnx, "export", None)
        assert train(tmp_path, network(), games=8).name == "model.safetensors"
    assert train(tmp_path, network(), games=8).name == "model.onnx"


@slow
def test_games_at_once_limits_the_built_in_networks_jobs(torch, tmp_path, monkeypatch):
    sizes, frozen = [], needs("baselines.learn.zero.teacher").FrozenBuiltIn
    teacher = frozen.teacher
    monkeypatch.setattr(frozen, "teacher", lambda self, n: sizes.append(n) or teacher(self, n))
    options = {"games": 80, "games_per_round": 80, "games_at_once": 40, "reuse": 0.1}
    train(tmp_path, None, game="uttt", workers=1, **options)
    assert sizes == [40, 40]


def test_a_device_that_is_not_there_gets_one_short_line(torch, tmp_path):
    with pytest.raises(InputError, match=r"^Cannot train on the device 'xla': .{10,120}$"):
        train(tmp_path, "mlp", device="xla")


def test_a_gpus_rounding_is_no_other_module(torch, tmp_path):
    from baselines.learn.networks.behaviour import check_same_behaviour

    def check(platform, factor):
        stored, now = ({"platform": platform, "loss": [each]} for each in (1.0, factor))
        check_same_behaviour(tmp_path, stored, now)

    check("(...) NVIDIA A100", 1 + 2**-9)
    for platform, factor in [("(...) cpu", 1 + 2**-9), ("(...) NVIDIA A100", 1.02)]:
        with pytest.raises(InputError, match="another module"):
            check(platform, factor)


def test_a_rich_networks_pattern_rows_survive_a_gpus_rounding(torch):
    from baselines.learn.networks.integer import _tables
    from baselines.network.inputs import encoder_for

    encoder = encoder_for(find_game("othello"), True)
    steps = _tables(encoder, torch.device("cpu")).pattern_steps
    high, low = steps.bfloat16().long().chunk(2, dim=1)
    np.testing.assert_equal((256 * high + low).numpy(), encoder.pattern_steps)


def test_an_earlier_imitation_with_damaged_weights_gets_one_line(tmp_path):
    manifest = {"format": "uttt-env run", "version": 1, "settings": {"command": "train imitate"}}
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    (tmp_path / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"weights\.safetensors is damaged"):
        baselines.checkpoints(tmp_path)


@slow
def test_a_ladder_given_with_set_is_not_ignored(tmp_path):
    said = command("train", "league", "--out", tmp_path, "--set", "ladder=random", status=2)
    assert "ladder must be a list" in said.stderr


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if "tensorb" not in str(path)}


@slow
@pytest.mark.parametrize("lost", ["replay", "replay/00000001.npz"])
def test_a_run_without_its_replay_buffer_does_not_go_on(torch, unexported, tmp_path, lost):
    first = weights_of(train(tmp_path, network()))
    (shutil.rmtree if lost == "replay" else os.remove)(tmp_path / lost)
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=r"replay buffer.*lacks.*init="):
        train(tmp_path, network(), games=48)
    assert files_in(tmp_path) == before
    torch.testing.assert_close(weights_of(train(tmp_path, network())), first)


@slow
def test_an_earlier_run_without_its_replay_buffer_does_not_go_on(torch, tmp_path):
    folder = shutil.copytree(SAMPLES / "run-v2", tmp_path / "run")
    shutil.rmtree(folder / "replay")
    module = baselines.make_network("mlp", "tic-tac-toe", width=8)
    with pytest.raises(InputError, match="replay buffer"):
        baselines.train_zero("tic-tac-toe", folder, model=module, games=24, games_per_round=8)


@slow
@pytest.mark.parametrize("limit", [50, 600_000])
def test_a_full_disk_gives_one_line(torch, tmp_path, limit):
    resource = needs("resource")
    said = command(
        *("train", "zero", "--game", "othello", "--games", 40, "--out", tmp_path),
        status=1,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # Python would leave half a file.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    ).stderr.splitlines()
    assert said[-1].startswith(f"Error: {os.strerror(errno.EFBIG)}: {tmp_path}") and len(said) < 3


@slow
def test_a_curve_that_is_open_in_a_spreadsheet_does_not_end_the_run(torch, tmp_path, monkeypatch):
    def refuse(path, content):
        raise PermissionError(errno.EACCES, "Access is denied", str(path))

    options = {"game": "othello", "games": 8, "ratings": 1}
    with monkeypatch.context() as patch:
        patch.setattr("baselines.learn.runs.curve.write_atomically", refuse)
        train(tmp_path, None, **options)
    train(tmp_path, None, **options)
    assert len((tmp_path / "curve.csv").read_text().splitlines()) == 2


@slow
def test_dask_gets_each_rounds_weights_once(torch, unexported, tmp_path):
    from baselines.evaluation.cluster import dask_executor

    options = {"games": 32, "games_per_round": 16, "games_at_once": 4}
    here = weights_of(train(tmp_path / "here", "mlp", **options))
    with local_cluster() as cluster, dask_executor(cluster.scheduler_address) as (executor, _):
        sizes, submit = [], executor._executor.submit
        executor._executor.submit = lambda *job: (sizes.append(len(job[1])), submit(*job))[1]
        there = weights_of(train(tmp_path / "there", "mlp", executor=executor, **options))
    assert len(sizes) == 16 and max(sizes) < sum(each.nbytes for each in here.values()) / 50
    torch.testing.assert_close(there, here, atol=0, rtol=0)


@slow
def test_imitation_streams_each_position_once_an_epoch(torch, unexported, tmp_path, monkeypatch):
    data = baselines.make_dataset("random", tmp_path / "data", game=GAME, games=300, progress=False)
    games, seen, capacities = baselines.load_dataset(data)["games"], [], []
    new_table = needs("baselines.learn.zero.learner").Learner.new_table
    monkeypatch.setattr("baselines.learn.zero.imitate.POSITIONS_AT_ONCE", 4000)
    monkeypatch.setattr("baselines.learn.data.loading.MAX_POSITIONS", 4000)
    monkeypatch.setattr(
        "baselines.learn.zero.learner.Learner.new_table",
        lambda learner, capacity: (capacities.append(capacity), new_table(learner, capacity))[1],
    )

    def loss(outputs, batch):
        seen.extend(batch["games"].tolist() if len(batch["games"]) != 500 else ())
        return baselines.zero_loss(outputs, batch)

    options = {"epochs": 2, "batch_size": 500, "progress": False}
    baselines.train_imitate(data, tmp_path / "run", model=network(), loss=loss, **options)
    assert sorted(seen) == np.repeat(games[games % 10 != 9], 2).tolist()
    assert capacities[0] <= 4000 < len(games) / 2


@slow
def test_opening_a_ppo_runs_folder_runs_none_of_its_code(torch, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    needs("sb3_contrib")
    out, positions = tmp_path / "run", uttt_env.PositionBatch.start("tic-tac-toe", 1)
    path = baselines.train_ppo("tic-tac-toe", out, steps=1, ratings=0, progress=False)
    expected = uttt_env.make_agent(f"sb3:{path}").policy_shares(positions)
    kept, bait = next(out.glob("checkpoints/*.zip")), pickle.dumps(Marker())
    with zipfile.ZipFile(kept) as archive:
        weights = archive.read("policy.pth")

    def plant(policy):
        with zipfile.ZipFile(kept, "w") as archive:
            data = {"policy_class": {":serialized:": base64.b64encode(bait).decode()}}
            archive.writestr("data", json.dumps(data))
            archive.writestr("policy.pth", policy)

    plant(weights)
    (agent,) = baselines.checkpoints(out).values()
    np.testing.assert_equal(agent.policy_shares(positions), expected)
    plant(bait)
    with pytest.raises(InputError, match="damaged"), warnings.catch_warnings(action="ignore"):
        baselines.checkpoints(out)
    assert not (tmp_path / "marker").exists()


@slow
def test_a_thousand_exports_open_with_few_threads(tmp_path):
    needs("onnxruntime")
    folder = shutil.copytree(SAMPLES / "run-v3", tmp_path / "run")
    for step in range(100, 1099):
        shutil.copy(folder / "model.onnx", folder / f"checkpoints/{step:09}.onnx")
    before, agents = psutil.Process().num_threads(), baselines.checkpoints(folder)
    assert len(agents) == 1000 and psutil.Process().num_threads() - before < 16 + core_count()


def test_too_many_positions_are_refused_before_any_is_loaded(tmp_path, monkeypatch):
    baselines.make_dataset("random", tmp_path, game="othello", games=100, progress=False)
    monkeypatch.setattr(loading, "load_examples", None)
    with monkeypatch.context() as patch:
        patch.setattr(loading, "MAX_POSITIONS", 5000)
        with pytest.raises(InputError, match=r"the limit is 5,000.*train_imitate"):
            baselines.load_dataset(tmp_path)
    memory = loading.psutil.virtual_memory()._replace(available=10**6)
    monkeypatch.setattr(loading.psutil, "virtual_memory", lambda: memory)
    with pytest.raises(InputError, match="GB of memory"):
        baselines.load_dataset(tmp_path)
    with pytest.raises(InputError, match="GB of memory"):
        baselines.self_play("random", games=1000)


def test_a_data_set_that_the_disk_cannot_hold_is_refused(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"1,000,000 games need over .* 0\.1 GB free"):
        baselines.make_dataset("random", tmp_path / "new/data", games=10**6)
    assert not list(tmp_path.iterdir())


@slow
def test_the_names_that_pickles_of_ready_made_networks_hold_still_load(torch):
    for name, place in [
        ("mlp", "networks\nFlatMlp"),
        ("symmetric", "symmetric_network\nFlatNetwork"),
    ]:
        found = pickle.loads(f"cbaselines.learn.{place}\n.".encode())
        assert found is type(baselines.make_network(name, "othello"))
