"""Choose where a bundle runs, and open its graphs there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import onnxruntime

from .manifest import Manifest

DeviceName = Literal["auto", "cpu", "cuda", "tensorrt"]

MAX_BATCH = 64  # characters in one call
GPU_BATCHES = (1, 4, 16, MAX_BATCH)  # a GPU is given only these sizes, so that it can replay what it has recorded
ENTRIES = 8  # a memory of any length is padded to a multiple of this
ENGINES = "tensorrt"  # the folder of a bundle that caches TensorRT's engines

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_BATCHED = ("step", "frames")
_INSTALL = (
    "onnxruntime and onnxruntime-gpu overwrite each other, so in the project's folder run: "
    'pip install ".[{0}]" && pip uninstall -y onnxruntime && pip install --force-reinstall --no-deps onnxruntime-gpu'
)


@dataclass(frozen=True)
class Device:
    name: Literal["cpu", "cuda", "tensorrt"]

    @staticmethod
    def choose(name: DeviceName, manifest: Manifest) -> "Device":
        """`auto` takes CUDA if it is installed and the bundle is a float one. Any other name is had, or is an error."""
        if name not in get_args(DeviceName):
            raise ValueError(f"there is no device {name!r}: choose from {', '.join(get_args(DeviceName))}")
        available, floating = onnxruntime.get_available_providers(), manifest.precision.startswith("float")
        if name == "auto":
            name = "cuda" if floating and _CUDA in available else "cpu"
        if name == "cpu":
            return Device(name)
        if (_CUDA if name == "cuda" else _TENSORRT) not in available:
            raise ValueError(f"the device {name} is not installed. {_INSTALL.format(name)}")
        if not floating:
            raise ValueError(
                f"an {manifest.precision} bundle runs on a CPU only. For {name}, make one with: "
                "motionchain export models/checkpoint -o gpu-bundle --precision float16"
            )
        onnxruntime.preload_dlls()
        return Device(name)

    @property
    def memory(self) -> str:
        return "cpu" if self.name == "cpu" else "cuda"

    def batch(self, count: int) -> int:
        """The size that a batch is padded to."""
        return count if self.name == "cpu" else next(size for size in GPU_BATCHES if size >= count)

    def providers(self, folder: Path, manifest: Manifest, graph: str) -> list[tuple[str, dict[str, Any]]]:
        if self.name == "cpu":
            return [(_CPU, {})]
        # TensorRT cannot write into one of its inputs, which is what `store` does.
        if self.name == "cuda" or graph == "store":
            return [(_CUDA, {"enable_cuda_graph": graph in _BATCHED and self.name == "cuda"})]
        options = {
            "trt_engine_cache_enable": True,
            "trt_engine_cache_path": str(folder / ENGINES),
            "trt_timing_cache_enable": True,
            "trt_timing_cache_path": str(folder / ENGINES),
            # The graph states its own precision. TensorRT's float16 mode would put T5's residuals in it too.
            "trt_fp16_enable": False,
        }
        return [(_TENSORRT, options | _profiles(manifest, graph)), (_CUDA, {})]

    def open(self, folder: Path, manifest: Manifest, graph: str) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        # A step is too small to share out: more threads gain little, and cost much when other programs run.
        options.intra_op_num_threads = 1
        providers = self.providers(folder, manifest, graph)
        session = onnxruntime.InferenceSession(folder / f"{graph}.onnx", options, providers, enable_fallback=False)
        # ONNX Runtime only warns when a provider's libraries do not load.
        if session.get_providers()[0] != providers[0][0]:
            raise ValueError(
                f"{self.name} did not start: is there a GPU, with its driver? {_INSTALL.format(self.name)}"
            )
        return session


def _profiles(manifest: Manifest, graph: str) -> dict[str, str]:
    """The least, the usual and the greatest shape of each input, so that one engine serves them all."""
    longest = manifest.text_tokens + 2 * ENTRIES
    lengths = {
        "batch": (1, GPU_BATCHES[-2], MAX_BATCH),
        "text": (1, 12, manifest.text_tokens),
        "entries": (1, 2 * ENTRIES, longest),
        "tokens": (manifest.reach + 1,) * 3,
        "patches": (1, 32, 1024),
        "cache_rows": (1, 2**18, 2**20),
        "memory_rows": (1, 2**16, 2**20),
    }
    ports = {name: port for name, port in manifest.graphs[graph].inputs.items() if str in map(type, port.shape)}
    return {
        f"trt_profile_{which}_shapes": ",".join(
            f"{name}:" + "x".join(str(lengths[axis][at] if isinstance(axis, str) else axis) for axis in port.shape)
            for name, port in ports.items()
        )
        for at, which in enumerate(("min", "opt", "max"))
    }
