"""Run graphs on memory that is allocated once and stays on the device."""

from collections.abc import Mapping
from itertools import count

import numpy as np
import onnxruntime
from onnxruntime import OrtValue

from .bundle import Bundle
from .manifest import Port

_RECORDINGS = count(1)


class Pool:
    """Keys and values in numbered slots. Steps read them where they lie; nothing is shifted as a window rolls."""

    def __init__(self, bundle: Bundle, port: Port, slots: int) -> None:
        self._bundle, self._rows = bundle, np.arange(2 * bundle.layers)
        self.spare = slots  # takes the writes of a batch's padding
        # Pages that are never written to take no memory.
        table = np.zeros(((slots + 1) * len(self._rows), port.size(1)), port.type)
        self.table = OrtValue.ortvalue_from_numpy(table, bundle.device.memory)
        self._binding = bundle.sessions["store"].io_binding()
        self._binding.bind_ortvalue_input("table", self.table)
        self._binding.bind_ortvalue_output("updated", self.table)

    def write(self, slots: np.ndarray, values: OrtValue) -> None:
        """`values` is [slots, 2 * layers, channels]."""
        self._binding.bind_cpu_input("rows", (slots[:, None] * len(self._rows) + self._rows)[..., None])
        self._binding.bind_ortvalue_input("values", values)
        self._bundle.sessions["store"].run_with_iobinding(self._binding)


class BoundGraph:
    """A graph whose every input but the pools has a batch axis. Each shape of batch gets buffers of its own."""

    def __init__(self, bundle: Bundle, name: str, pools: Mapping[str, Pool], record: bool) -> None:
        """With `record`, CUDA records each shape's kernels as a graph, which it keeps for as long as the bundle."""
        self._bundle, self._name, self._pools, self._record = bundle, name, pools, record
        self._calls: dict[tuple[tuple[int, ...], ...], _Call] = {}

    def __call__(self, **inputs: np.ndarray) -> dict[str, OrtValue]:
        """The outputs may have more rows than the inputs, and last until the next call."""
        size = len(next(iter(inputs.values())))
        if padding := self._bundle.device.batch(size) - size:
            inputs = {name: np.concatenate([value, value[[0] * padding]]) for name, value in inputs.items()}
        shapes = tuple(value.shape for value in inputs.values())
        if shapes not in self._calls:
            self._calls[shapes] = _Call(self._bundle, self._name, inputs, self._pools, self._record)
        return self._calls[shapes].run(inputs)


class _Call:
    def __init__(
        self, bundle: Bundle, name: str, inputs: Mapping[str, np.ndarray], pools: Mapping[str, Pool], record: bool
    ) -> None:
        signature, memory = bundle.manifest.graphs[name], bundle.device.memory
        self._session, self._ports = bundle.sessions[name], signature.inputs
        self._binding, self._options = self._session.io_binding(), onnxruntime.RunOptions()
        self._options.add_run_config_entry("gpu_graph_id", str(next(_RECORDINGS) if record else -1))
        self._inputs = {
            key: OrtValue.ortvalue_from_shape_and_type(value.shape, np.dtype(self._ports[key].type), memory)
            for key, value in inputs.items()
        }
        for key, value in (self._inputs | {key: pool.table for key, pool in pools.items()}).items():
            self._binding.bind_ortvalue_input(key, value)
        batch = len(next(iter(inputs.values())))
        self._outputs = {}
        for key, port in signature.outputs.items():
            # The one other axis of any length is that of decoded frames, of which a live call gives one token's.
            shape = [batch, *(bundle.manifest.frames_per_token if isinstance(n, str) else n for n in port.shape[1:])]
            self._outputs[key] = OrtValue.ortvalue_from_shape_and_type(shape, np.dtype(port.type), memory)
            self._binding.bind_ortvalue_output(key, self._outputs[key])

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, OrtValue]:
        for key, value in inputs.items():
            self._inputs[key].update_inplace(np.ascontiguousarray(value, self._ports[key].type))
        self._session.run_with_iobinding(self._binding, self._options)
        return self._outputs
