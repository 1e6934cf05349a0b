"""Devices. All but the last tests run without a GPU."""

import os
import subprocess
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from motionchain import Controller
from motionchain.engine import devices
from motionchain.engine.binding import Pool
from motionchain.engine.bundle import DEFAULT_BUNDLE, Bundle
from motionchain.engine.crowd import Crowd, bytes_per_character
from motionchain.engine.devices import ENGINE_GRAPHS, ENGINES, GPU_BATCHES, MAX_BATCH, Device, Session
from motionchain.engine.tokens import Tokens
from motionchain.server import stage
from motionchain_bench.stepping import check_device
from motionchain_export import engines
from motionchain_export.bundling import cache_type, export_bundle, finish_bundle, write_graphs
from motionchain_export.graphs import Step, step_graph
from motionchain_export.precision import convert
from motionchain_models.networks.model import Model
from motionchain_models.presets import PRESETS
from motions import command_line, run_cli

ROOT = Path(__file__).parents[1]
GPUS = ("cuda", "tensorrt")


class Bucketed(Device):
    """The CPU, given the shapes and the sessions that a GPU is given."""

    bucketed = True


def works(name):
    try:
        return bool(Device.choose(name, "float16"))
    except ValueError:
        return False


def without(name):
    return pytest.param(name, marks=pytest.mark.skipif(works(name), reason=f"needs a machine with no {name} GPU"))


def needing(name):
    return pytest.param(name, marks=pytest.mark.skipif(not works(name), reason=f"needs a GPU, with the {name} extra"))


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    folder = tmp_path_factory.mktemp("half")
    export_bundle(Model.untrained(PRESETS["tiny"]), folder, "float16")
    return folder


@pytest.fixture(scope="module")
def any_entries(half, tmp_path_factory):
    """The same bundle with a memory of any length, as the paper's preset has."""
    folder, manifest = tmp_path_factory.mktemp("entries"), Bundle(half, "cpu").manifest
    for name in manifest.sha256:
        (folder / name).write_bytes((half / name).read_bytes())
    model = Model.untrained(PRESETS["tiny"])
    step = step_graph(Step(model), model.decoder, cache_type("float16"), any_entries=True)
    signatures = manifest.graphs | write_graphs({"step": step}, folder, "float16")
    finish_bundle(msgspec.structs.replace(manifest, graphs=signatures), folder)
    return folder


def bucketed(folder):
    bundle = Bundle(folder, "cpu")
    bundle.device = Bucketed("cpu")
    return bundle


def stream(bundle, size, batches):
    """Features and last logits of rows stepped in batches of these sizes, under memories of several lengths."""
    tokens, ends, features = Tokens(bundle, size, kept=len(batches)), np.zeros(size, int), []
    any_length = "entries" in bundle.manifest.graphs["step"].inputs["memory"].shape
    memories = [bundle.read(text).memory for text in ("walk", "wave", "sit down")]
    for row in range(size):
        memory = np.concatenate(memories[row % 3 :]) if any_length else memories[row % 3]
        tokens.open(row, row, bundle.opening, memory, read=1)
    for batch in batches:
        rows = np.arange(size)[::-1][:batch]
        tokens.sample(rows, ends[rows], ends[rows])
        features.append(tokens.decode(rows, ends[rows]))
        ends[rows] += 1
    rows = np.arange(size)
    return np.concatenate(features), tokens.run(rows, ends, ends)["logits"].numpy()[:size].copy()


def graph_of(nodes, inputs=(), outputs=(), weights=()):
    graph = helper.make_graph(nodes, "graph", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def profile(manifest, graph):
    """For each input, its least, usual and greatest shape."""
    options, shapes = devices.profiles(manifest, graph), {}
    for which in ("min", "opt", "max") if options else ():
        for part in options[f"trt_profile_{which}_shapes"].split(","):
            name, shape = part.split(":")
            shapes.setdefault(name, []).append(np.array(shape.split("x"), int))
    return shapes


@pytest.mark.parametrize("name", [without(name) for name in GPUS])
def test_a_missing_device_is_an_error_that_says_what_to_install(half, name):
    with pytest.raises(ValueError) as raised:
        Controller.load(half, name)
    commands = [line.strip() for line in str(raised.value).splitlines()[-3:]]
    assert commands[:2] == [f'pip install ".[{name}]"', "pip uninstall -y onnxruntime"]
    # The version that is put back must be one that the extra allows, and the manual must give the same commands.
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][name]
    assert commands[2] == f'pip install --force-reinstall --no-deps "{extra[0].replace("[cuda,cudnn]", "")}"'
    assert "\n".join(commands) in (ROOT / "docs/devices.md").read_text()


@pytest.mark.parametrize("name", [without("cuda")])
def test_the_command_line_reports_a_missing_device_and_writes_nothing(name, tmp_path):
    result = run_cli("generate", "walk", "-o", tmp_path / "walk.bvh", "--device", name)
    assert result.returncode == 1 and "Traceback" not in result.stderr and not any(tmp_path.iterdir())
    assert f'pip install ".[{name}]"' in result.stderr and "--precision float16" in result.stderr


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("name", [without("cuda")])
def test_onnx_runtimes_own_fall_back_to_the_cpu_is_refused(half, name):
    with pytest.raises(ValueError, match=r"cuda (did not start|cannot open)"):
        Device(name).open(half, Bundle(half, "cpu").manifest, "step")


def test_auto_takes_a_gpu_only_if_it_can_run_the_bundle(half):
    assert Bundle(half).device.name == ("cuda" if works("cuda") else "cpu")
    assert Device.choose("auto", "int8").name == "cpu"
    with pytest.raises(ValueError, match="choose from auto, cpu, cuda, tensorrt"):
        Controller.load(half, "gpu")


@pytest.mark.parametrize("name", [without("tensorrt")])
def test_engines_that_cannot_be_built_are_refused(half, name):
    with pytest.raises(ValueError, match="add --precision float16"):
        engines.check_buildable("int8")
    for attempt in (lambda: engines.check_buildable("float16"), lambda: engines.build(half)):
        with pytest.raises(ValueError, match=rf'pip install "\.\[{name}\]"'):
            attempt()


def test_float16_graphs_have_only_operators_that_tensorrt_supports(half):
    graphs = {path.stem: onnx.load(path) for path in half.glob("*.onnx")}
    assert set(ENGINE_GRAPHS) < set(graphs)
    assert {name: engines.unsupported_operators(graph) for name, graph in graphs.items()} == {n: set() for n in graphs}


def test_recorded_graphs_have_no_operator_that_cuda_cannot_replay(half):
    # GatherND's kernel copies from host memory that is gone by the time of a replay. The others branch on the host.
    for graph in ("step", "frames"):
        operators = {node.op_type for node in onnx.load(half / f"{graph}.onnx").graph.node}
        assert not operators & {"GatherND", "NonZero", "If", "Loop", "Scan"}


def test_unsupported_operators_are_named_wherever_they_are():
    branch = graph_of([helper.make_node("Unique", ["x"], ["y"])]).graph
    nodes = [
        helper.make_node("If", ["x"], ["y"], then_branch=branch, else_branch=branch),
        helper.make_node("Gelu", ["y"], ["z"], domain="com.microsoft"),
    ]
    assert engines.unsupported_operators(graph_of(nodes)) == {"Unique", "com.microsoft.Gelu"}
    with pytest.raises(ValueError, match=r"cannot run com\.microsoft\.MatMul.*reader\.onnx"):
        engines.build(DEFAULT_BUNDLE)


def test_float16_products_do_not_overflow():
    random = np.random.default_rng(0)
    weight = random.normal(size=(256, 256)).astype(np.float32)
    x = (random.normal(size=(3, 256)) * [[1e6], [1e-3], [0]]).astype(np.float32)
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape)] for name in "xy"]
    model = graph_of([helper.make_node("MatMul", ["x", "w"], ["y"])], *ports, [numpy_helper.from_array(weight, "w")])
    convert(model, "float16")
    assert [w.data_type for w in model.graph.initializer if w.dims == [256, 256]] == [TensorProto.FLOAT16]
    # ONNX Runtime's CPU may do float16 arithmetic in float32. The reference does it in float16, as a GPU does.
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    for runner in (session, ReferenceEvaluator(model)):
        error = np.abs(runner.run(None, {"x": x})[0] - x @ weight).max(1)
        assert (error <= 2e-3 * np.abs(x @ weight).max(1)).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("source", ["half", "any_entries"])
def test_padded_batches_give_the_same_motion_as_exact_ones(source, request):
    folder, batches = request.getfixturevalue(source), (18, 1, 3, 4, 5, 18, 2, 17)
    for exact, padded in zip(*(stream(b, 18, batches) for b in (Bundle(folder, "cpu"), bucketed(folder))), strict=True):
        assert exact.std(0).max() > 0.01
        np.testing.assert_allclose(padded, exact, atol=1e-3)


@pytest.mark.parametrize("source", ["half", "any_entries"])
def test_profiles_cover_every_shape_that_the_runtime_uses(source, request):
    bundle, seen = bucketed(request.getfixturevalue(source)), {graph: [] for graph in ENGINE_GRAPHS}

    class Watched(Session):
        def run(self, outputs, inputs):
            seen[self.graph] += [(name, value.shape) for name, value in inputs.items()]
            return super().run(outputs, inputs)

        def io_binding(self):
            binding = super().io_binding()
            bind = binding.bind_ortvalue_input
            binding.bind_ortvalue_input = lambda name, x: (seen[self.graph].append((name, x.shape())), bind(name, x))
            return binding

        def recorders(self):
            return {}

    for graph in ENGINE_GRAPHS:
        bundle.sessions[graph] = Watched(bundle.device, request.getfixturevalue(source), bundle.manifest, graph)
        bundle.sessions[graph].graph = graph
    for text in ("", "walk " * 1000):
        bundle.read(text)
    engines.run_every_graph(bundle)
    for size in (1, stage.MAX_CHARACTERS):
        tokens = Crowd(bundle, size).tokens
        for rows in map(np.arange, range(1, min(size, MAX_BATCH) + 1)):
            tokens.instruct(rows[-1], bundle.rest)
            tokens.sample(rows, 0 * rows, 0 * rows)

    assert {shape[0] for name, shape in seen["step"] if name == "codes"} == set(GPU_BATCHES)
    for graph, inputs in seen.items():
        shapes, ports = profile(bundle.manifest, graph), bundle.manifest.graphs[graph].inputs
        assert {name for name, _ in inputs} == set(ports)
        for name, shape in inputs:
            if all(isinstance(axis, int) for axis in ports[name].shape):
                assert name not in shapes
            else:
                least, usual, most = shapes[name]
                assert all(((least <= each) & (each <= most)).all() for each in (shape, usual)), (graph, name, shape)


def test_a_pool_is_within_tensorrts_profile_or_is_an_error():
    bundle = Bundle(DEFAULT_BUNDLE, "cpu")
    port, tensorrt = bundle.manifest.graphs["step"].inputs["cache"], Device("tensorrt")
    rows, channels = profile(bundle.manifest, "step")["cache"][2].tolist()
    # What a server takes by default, and a row each for answers and for padding.
    assert rows * channels * np.dtype(port.type).itemsize > stage._MEMORY + 2 * bytes_per_character(bundle)
    tensorrt.check_pool(rows, channels)
    bundle.device = tensorrt
    with pytest.raises(ValueError, match="too many characters for tensorrt"):
        Pool(bundle, port, slots=rows // (2 * bundle.layers))


def test_engines_go_to_the_users_cache_if_the_bundle_cannot_take_them(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert devices.engine_folder(tmp_path, "step") == tmp_path / ENGINES
    (tmp_path / ENGINES).rmdir()
    (tmp_path / ENGINES).touch()  # permissions would not stop root
    spare = devices.engine_folder(tmp_path, "step")
    assert spare.is_dir() and spare.is_relative_to(tmp_path / "cache")


@pytest.mark.filterwarnings("error::RuntimeWarning")  # a graph that cannot be recorded
@pytest.mark.parametrize("name", [needing(name) for name in GPUS])
@pytest.mark.parametrize("source", ["half", "any_entries"])
def test_a_gpu_agrees_with_the_cpu_as_batches_change_size(source, name, request):
    gpu, cpu = (Bundle(request.getfixturevalue(source), each) for each in (name, "cpu"))
    assert check_device(gpu, cpu).figures["Device"] == name
    (features, logits), (expected, expected_logits) = (stream(b, 18, (18, 1, 3, 5, 1, 18, 3)) for b in (gpu, cpu))
    # A near tie may be sampled either way, after which a row goes its own way.
    for got, wanted in ((features, expected), (logits, expected_logits)):
        assert (np.abs(got - wanted).reshape(len(got), -1).max(1) < 0.02).mean() > 0.8


@pytest.mark.parametrize("name", [needing("cuda")])
def test_a_hidden_gpu_gives_the_cpu_only_to_auto(half, name):
    for device, code in (("auto", 0), (name, 1)):
        command = command_line("bench", "device", "--model", half, "--device", device)
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
        assert (result.returncode, "found no GPU" in result.stderr) == (code, bool(code))


@pytest.mark.parametrize("name", [needing("tensorrt")])
def test_engines_are_built_once(half, name):
    engines.build(half)
    built = {path: path.stat().st_mtime_ns for path in (half / ENGINES).glob("*.engine")}
    engines.run_every_graph(Bundle(half, name))
    assert len(built) == len(ENGINE_GRAPHS)
    assert built == {path: path.stat().st_mtime_ns for path in (half / ENGINES).glob("*.engine")}
