"""Run graphs on memory that is allocated once and stays on the device."""

from collections.abc import Mapping

import numpy as np
from onnxruntime import OrtValue

from .bundle import Bundle
from .devices import GPU_BATCHES, MAX_BATCH, Session, live_lengths
from .manifest import Port


class Pool:
    """Keys and values in numbered slots. Steps read them where they lie; nothing is shifted as a window rolls."""

    def __init__(self, bundle: Bundle, port: Port, slots: int) -> None:
        self._bundle, self._rows = bundle, np.arange(2 * bundle.layers)
        self.spare = slots  # takes the writes of a batch's padding
        shape = (slots + 1) * len(self._rows), port.size(1)
        bundle.device.check_pool(*shape)
        table = np.zeros(shape, port.type)  # on a CPU, pages that are never written to take no memory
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
        """With `record`, a GPU replays each shape as a CUDA graph. That costs a copy of the weights for each."""
        self._bundle, self._name, self._pools, self._bucketed = bundle, name, pools, bundle.device.bucketed
        # Opened now, so that no stream waits for one when its batch first grows.
        self._recorders = bundle.sessions[name].recorders() if record and self._bucketed else {}
        self._calls: dict[tuple[tuple[int, ...], ...], _Call] = {}

    def __call__(self, **inputs: np.ndarray) -> dict[str, OrtValue]:
        """The outputs may have more rows than the inputs, and last until the next call."""
        if self._bucketed:
            inputs = {name: self._padded(name, value) for name, value in inputs.items()}
        shapes = tuple(value.shape for value in inputs.values())
        if shapes not in self._calls:
            session = self._recorders.pop(shapes[0][0], self._bundle.sessions[self._name])
            self._calls[shapes] = _Call(self._bundle, self._name, session, inputs, self._pools)
        return self._calls[shapes].run(inputs)

    def _padded(self, name: str, value: np.ndarray) -> np.ndarray:
        """Rows are added as copies of the first, and memory entries as the slot -1, which is hidden."""
        if len(value) > MAX_BATCH:
            raise ValueError(f"a GPU steps at most {MAX_BATCH} characters in a call, not {len(value)}")
        manifest, batch = self._bundle.manifest, next(size for size in GPU_BATCHES if size >= len(value))
        if manifest.graphs[self._name].inputs[name].shape[-1] == "entries":
            hidden = np.full((len(value), live_lengths(manifest)["entries"] - value.shape[1]), -1)
            value = np.concatenate([value, hidden], axis=1)
        return value if batch == len(value) else np.concatenate([value, value[[0] * (batch - len(value))]])


class _Call:
    """Each copy and each run returns only when the device is done, so sessions on different streams need no fences."""

    def __init__(
        self, bundle: Bundle, name: str, session: Session, inputs: Mapping[str, np.ndarray], pools: Mapping[str, Pool]
    ) -> None:
        signature, memory = bundle.manifest.graphs[name], bundle.device.memory
        self._session, self._ports, self._binding = session, signature.inputs, session.io_binding()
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
        self._session.run_with_iobinding(self._binding)
        return self._outputs
