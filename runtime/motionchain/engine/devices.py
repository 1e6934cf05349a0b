"""Choose where a bundle runs, and open its graphs there."""

import importlib
import os
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import onnxruntime

from .manifest import Manifest, Precision

DeviceName = Literal["auto", "cpu", "cuda", "tensorrt"]

MAX_BATCH = 64  # characters in one call
GPU_BATCHES = (1, 4, 16, MAX_BATCH)  # a GPU is given only these sizes, so that it can replay what it has recorded
ENTRIES = 8  # on a CPU, a memory of any length is padded to a multiple of this
ENGINES = "tensorrt"  # the folder of a bundle that caches TensorRT's engines
# The other graphs stay on CUDA. An engine cannot write into its input, as `store` does, and it rounds float32
# products to TF32, where `frames` and `observer` must be exact.
ENGINE_GRAPHS = ("reader", "step", "words")

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
# CUDA's Gather indexes in 32 bits. TensorRT gets less, since it may set aside a profile's most while it builds.
_POOL_VALUES = {"cuda": 2**31 - 1, "tensorrt": 2**30}
_PACKAGES = {"cuda": "onnxruntime-gpu>=1.28", "tensorrt": "onnxruntime-gpu>=1.28,<1.30"}  # as in the extras


@dataclass(frozen=True)
class Device:
    name: Literal["cpu", "cuda", "tensorrt"]

    @staticmethod
    def choose(name: DeviceName, precision: Precision) -> "Device":
        """`auto` takes CUDA if it works here and the bundle is a float one. Any other name is had, or is an error."""
        if name not in get_args(DeviceName):
            raise ValueError(f"there is no device {name!r}: choose from {', '.join(get_args(DeviceName))}")
        floating = precision.startswith("float")
        if name == "auto":
            return Device("cuda" if floating and not _lack("cuda") else "cpu")
        if name == "cpu":
            return Device(name)
        problems = [f"{lack}. {_install(name)}"] if (lack := _lack(name)) else []
        if not floating:
            problems.append(
                f"{name} cannot run an {precision} bundle. Make a float one, and name it with --model:\n"
                "  motionchain export models/checkpoint -o gpu-bundle --precision float16"
            )
        if problems:
            raise ValueError("\n".join(problems))
        return Device(name)

    @property
    def memory(self) -> str:
        return "cpu" if self.name == "cpu" else "cuda"

    @property
    def bucketed(self) -> bool:
        """Whether live calls are padded to a few fixed shapes."""
        return self.name != "cpu"

    def check_pool(self, rows: int, channels: int) -> None:
        if self.name != "cpu" and rows > (most := _POOL_VALUES[self.name] // channels):
            raise ValueError(
                f"too many characters for {self.name}: their keys and values take {rows:,} rows, and it can address "
                f"{most:,}. Ask for fewer (--characters)"
            )

    def open(self, folder: Path, manifest: Manifest, graph: str) -> "Session":
        return Session(self, folder, manifest, graph)

    def providers(self, folder: Path, manifest: Manifest, graph: str, record: bool) -> list[tuple[str, dict[str, Any]]]:
        if self.name == "cpu":
            return [(_CPU, {})]
        # TF32, the default, has the precision of float16: it would show in decoded frames as tremor.
        cuda = {"use_tf32": 0}
        if self.name == "cuda" or graph not in ENGINE_GRAPHS:
            return [(_CUDA, cuda | {"enable_cuda_graph": int(record)})]
        prefix = engine_prefix(manifest, graph)
        cache = str(engine_folder(folder, prefix))
        options = {
            "trt_engine_cache_enable": True,
            "trt_engine_cache_path": cache,
            "trt_engine_cache_prefix": prefix,
            "trt_timing_cache_enable": True,
            "trt_timing_cache_path": cache,
            "trt_cuda_graph_enable": record,
            # With this off, the network is strongly typed: float16 just where the graph says so. With it on, TensorRT
            # may put T5's residuals in float16 too.
            "trt_fp16_enable": False,
        }
        return [(_TENSORRT, options | profiles(manifest, graph)), (_CUDA, cuda)]


class Session(onnxruntime.InferenceSession):
    """A graph, opened on a device. With `batch`, it is for one shape, and a GPU records its first run and replays it.

    A replay reads and writes the first run's buffers, whatever is passed. TensorRT keeps one recording a session, and
    on CUDA another shape's run can write over the addresses that a recorded Concat reads. So recordings share nothing.
    """

    def __init__(self, device: Device, folder: Path, manifest: Manifest, graph: str, batch: int | None = None) -> None:
        self._source = device, folder, manifest, graph
        options = onnxruntime.SessionOptions()
        # A step is too small to share out: more threads gain little, and cost much when other programs run.
        options.intra_op_num_threads = 1
        providers = device.providers(folder, manifest, graph, record=batch is not None)
        # Fixed lengths fold away the arithmetic on shapes, which runs on the CPU, where it cannot be recorded.
        # TensorRT does that arithmetic itself, and would need an engine for each batch.
        if batch is not None and providers[0][0] != _TENSORRT:
            for axis, length in ({"batch": batch} | live_lengths(manifest)).items():
                options.add_free_dimension_override_by_name(axis, length)
        try:
            super().__init__(folder / f"{graph}.onnx", options, providers, enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors have no closer base in common
            raise ValueError(f"{device.name} cannot open {folder / graph}.onnx: {error}") from error
        # ONNX Runtime only warns when a provider's libraries do not load.
        if self.get_providers()[0] != providers[0][0]:
            raise ValueError(f"the device {device.name} did not start. {_install(device.name)}")

    def recorders(self) -> dict[int, "Session"]:
        """This graph again for each of GPU_BATCHES. If it cannot be recorded, none: it still runs, on its device."""
        try:
            return {batch: Session(*self._source, batch) for batch in GPU_BATCHES}
        except ValueError as error:
            warnings.warn(f"steps will be slower, without CUDA graphs: {error}", RuntimeWarning, stacklevel=2)
            return {}


def live_lengths(manifest: Manifest) -> dict[str, int]:
    """Of the axes, besides the batch, that a bucketed device is always given at one length."""
    return {"entries": len(manifest.names) + manifest.text_tokens, "tokens": manifest.reach + 1 + manifest.lookahead}


def profiles(manifest: Manifest, graph: str) -> dict[str, str]:
    """TensorRT's options for the least, the usual and the greatest shape of each input: one engine serves them all."""
    ranges = {axis: (length,) * 3 for axis, length in live_lengths(manifest).items()}
    ranges |= {"batch": (1, GPU_BATCHES[-2], MAX_BATCH), "text": (1, 12, manifest.text_tokens)}
    shapes = {}
    for name, port in manifest.graphs[graph].inputs.items():
        if port.shape[0] in ("cache_rows", "memory_rows"):
            ranges[str(port.shape[0])] = 1, 2**16, _POOL_VALUES["tensorrt"] // port.size(1)
        # If a profile names an input of fixed shape, ONNX Runtime builds the engine again each time it is opened.
        if any(isinstance(axis, str) for axis in port.shape):
            shapes[name] = [ranges[axis] if isinstance(axis, str) else (axis,) * 3 for axis in port.shape]
    return {
        f"trt_profile_{which}_shapes": ",".join(
            f"{name}:" + "x".join(str(axis[at]) for axis in shape) for name, shape in shapes.items()
        )
        for at, which in enumerate(("min", "opt", "max"))
        if shapes  # an empty option is refused
    }


def engine_prefix(manifest: Manifest, graph: str) -> str:
    """ONNX Runtime's own name for an engine covers the GPU, but neither the weights nor the TensorRT that is loaded."""
    return f"{graph}-{manifest.sha256[f'{graph}.onnx'][:16]}-{importlib.import_module('tensorrt').__version__}"


def engine_folder(folder: Path, prefix: str) -> Path:
    """The bundle's own, unless it lacks this engine and cannot be written to."""
    own = folder / ENGINES
    if any(own.glob(f"{prefix}*.engine")):
        return own
    try:
        own.mkdir(exist_ok=True)
        with tempfile.TemporaryFile(dir=own):
            return own
    except OSError:
        spare = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "motionchain", ENGINES)
        spare.mkdir(parents=True, exist_ok=True)
        return spare


def _lack(name: str) -> str | None:
    """Why a GPU device cannot be used, if it cannot."""
    if (_CUDA if name == "cuda" else _TENSORRT) not in onnxruntime.get_available_providers():
        return f"the device {name} is not installed"
    onnxruntime.preload_dlls()  # pip's CUDA and cuDNN are not on the loader's path
    if name == "tensorrt":
        try:
            importlib.import_module("tensorrt")  # nor is TensorRT, whose libraries this loads
        except (ImportError, OSError) as error:
            return f"the device tensorrt is not installed ({error})"
    try:
        # A provider is listed if it was compiled in, with or without a GPU.
        onnxruntime.OrtValue.ortvalue_from_shape_and_type([1], np.float32, "cuda")
    except Exception as error:
        return f"the device {name} found no GPU that it can use ({str(error).strip()})"
    return None


def _install(name: str) -> str:
    return (
        "It needs an NVIDIA GPU with a driver for CUDA 13, and onnxruntime-gpu in place of onnxruntime: the two "
        "overwrite each other. In the project's folder, run:\n"
        f'  pip install ".[{name}]"\n'
        "  pip uninstall -y onnxruntime\n"
        f'  pip install --force-reinstall --no-deps "{_PACKAGES[name]}"'
    )
