"""Rewrite a float32 graph's large matrix products in a smaller type.

Each row of activations gets a scale of its own. ONNX Runtime's dynamic quantisation takes one scale for a whole batch,
which would make a character's motion depend on who shares it. The same scale keeps T5's large activations inside the
range of float16; residuals, norms and softmax stay float32.
"""

from collections.abc import Iterator, Mapping
from itertools import count
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from motionchain.engine.manifest import Precision

from .calibration import levels

_LARGE = 40_000  # weights in a matrix worth converting. Codebooks have fewer, and stay exact: fine codes lie close
_EMBEDDING = 500_000  # and in a table of word vectors
_BLOCK = 128  # weights that share a scale, in int4
_ORT = "com.microsoft"


def large_products(graph: onnx.GraphProto) -> dict[str, int]:
    """The values that are multiplied by a matrix worth converting, and their widths."""
    shapes = {weight.name: weight.dims for weight in graph.initializer}
    products = [(node, shapes.get(node.input[1], ())) for node in graph.node if node.op_type in ("MatMul", "Gemm")]
    return {
        node.input[0]: shape[_transposed(node)] for node, shape in products if len(shape) == 2 and prod(shape) >= _LARGE
    }


def _transposed(node: NodeProto) -> bool:
    return any(attribute.name == "transB" and attribute.i for attribute in node.attribute)


def convert(model: onnx.ModelProto, precision: Precision, moments: Mapping[str, np.ndarray] | None = None) -> None:
    """int4 needs the second `moments` of the large products' inputs."""
    rewriter = _Rewriter(model.graph, precision, moments or {})
    nodes = [new for node in model.graph.node for new in rewriter.rewrite(node)]
    used = {name for node in nodes for name in node.input}
    del model.graph.initializer[:]
    casts = []
    for name, weight in rewriter.weights.items():
        if name not in used:
            continue
        # Checkpoints hold float16, so most weights lose nothing in it. ONNX Runtime casts them as it loads.
        if weight.dtype == np.float32 and weight.size > 1000 and (weight.astype(np.float16) == weight).all():
            casts.append(helper.make_node("Cast", [f"{name}.half"], [name], to=TensorProto.FLOAT))
            name, weight = f"{name}.half", weight.astype(np.float16)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    nodes = [NodeProto.FromString(node.SerializeToString()) for node in (*casts, *nodes)]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    if any(node.domain == _ORT for node in nodes):
        model.opset_import.append(helper.make_opsetid(_ORT, 1))


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto, precision: Precision, moments: Mapping[str, np.ndarray]) -> None:
        self._moments = moments
        self.weights = {weight.name: numpy_helper.to_array(weight) for weight in graph.initializer}
        self._precision, self._names = precision, (f"converted_{number}" for number in count())
        self._scaled: dict[str, tuple[str, str]] = {}
        self._nodes: list[NodeProto] = []

    def rewrite(self, node: NodeProto) -> Iterator[NodeProto]:
        weight = self.weights.get(node.input[node.op_type != "Gather"] if len(node.input) > 1 else "")
        size = weight.size if weight is not None and weight.ndim == 2 and self._precision != "float32" else 0
        self._nodes = []
        if weight is not None and node.op_type in ("MatMul", "Gemm") and size >= _LARGE:
            product = self._product(node.input[0], weight.T if _transposed(node) else weight)
            if len(node.input) > 2:
                self._add("Add", product, node.input[2])
        elif (
            weight is not None
            and node.op_type == "Gather"
            and size >= _EMBEDDING
            and weight.shape[1] > 64
            and self._precision != "float16"
        ):
            scales = np.abs(weight).max(1, keepdims=True).clip(1e-12) / 127
            rows = self._add("Gather", np.rint(weight / scales).astype(np.int8), node.input[1])
            self._add("Mul", self._add("Cast", rows, to=TensorProto.FLOAT), self._add("Gather", scales, node.input[1]))
        else:
            yield node
            return
        self._nodes[-1].output[0] = node.output[0]
        yield from self._nodes

    def _product(self, x: str, weight: np.ndarray) -> str:
        if self._precision == "int4":
            return self._blockwise(x, weight)
        if x not in self._scaled:
            peak = self._add("Max", self._add("ReduceMax", self._add("Abs", x), np.array([-1])), np.float32(1e-12))
            unit = self._add("Div", x, peak)
            if self._precision == "float16":
                self._scaled[x] = self._add("Cast", unit, to=TensorProto.FLOAT16), peak
            else:
                self._scaled[x] = self._add("QuantizeLinear", unit, np.float32(1 / 127), np.uint8(128)), peak
        small, peak = self._scaled[x]
        if self._precision == "float16":
            product = self._add("Cast", self._add("MatMul", small, weight.astype(np.float16)), to=TensorProto.FLOAT)
        else:
            # Seven-bit weights, because eight can overflow the 16-bit sums of x86 processors without VNNI.
            scales = np.abs(weight).max(0).clip(1e-12) / 63
            inputs = small, np.rint(weight / scales).astype(np.int8), np.float32(1 / 127), scales, np.uint8(128)
            product = self._add("MatMulIntegerToFloat", *inputs, domain=_ORT)
        return self._add("Mul", product, peak)

    def _blockwise(self, x: str, weight: np.ndarray) -> str:
        inputs, outputs = weight.shape

        def in_blocks(values: np.ndarray) -> np.ndarray:
            return np.pad(values.T, ((0, 0), (0, -inputs % _BLOCK))).reshape(outputs, -1, _BLOCK)

        blocks = in_blocks(weight)
        # The weight of greatest size maps to -8, so that all 16 levels are used.
        scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1)[..., None], -1)[..., 0] / -8
        divisors = np.where(scales == 0, 1e-12, scales).T.repeat(_BLOCK, 0)
        nibbles = (in_blocks(levels(weight, divisors, self._moments[x])) + 8).astype(np.uint8)
        packed = nibbles[..., ::2] | nibbles[..., 1::2] << 4
        shape = {"K": inputs, "N": outputs, "bits": 4, "block_size": _BLOCK, "accuracy_level": 4}
        return self._add("MatMulNBits", x, packed, scales, domain=_ORT, **shape)

    def _add(self, operator: str, *inputs: str | np.ndarray | np.generic, domain: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else next(self._names) for value in inputs]
        self.weights |= {
            name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name is not value
        }
        self._nodes.append(helper.make_node(operator, names, [next(self._names)], domain=domain, **attributes))
        return self._nodes[-1].output[0]
