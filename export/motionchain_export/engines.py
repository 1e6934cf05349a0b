"""Build a bundle's TensorRT engines ahead of time. They suit only the kind of GPU that built them."""

from pathlib import Path

import numpy as np
import onnx

from motionchain.engine.bundle import Bundle
from motionchain.engine.devices import ENGINE_GRAPHS, ENGINES, Device, engine_prefix
from motionchain.engine.manifest import Precision, read_manifest
from motionchain.engine.tokens import Tokens

# What TensorRT 10.15 imports, at opsets 9 to 24, less the operators for images, signals, recurrence and chance.
_OPERATORS = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization Cast CastLike
    Ceil Celu Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DequantizeLinear Div Dropout
    Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor Gather GatherElements GatherND Gelu Gemm GlobalAveragePool
    GlobalMaxPool Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish Hardmax Identity If
    InstanceNormalization IsInf IsNaN LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization
    MatMul Max MaxPool Mean Min Mish Mod Mul Neg NonZero Not OneHot Or PRelu Pad Pow QuantizeLinear RMSNormalization
    Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Resize RotaryEmbedding Round Scan ScatterElements ScatterND Selu Shape Sigmoid Sign
    Sin Sinh Size Slice Softmax Softplus Softsign Split Sqrt Squeeze Sub Sum Tan Tanh Tile TopK Transpose Trilu
    Unsqueeze Where Xor
"""


def check_buildable(precision: Precision) -> None:
    """Raises ValueError now, rather than after an export, if `build` could not follow it."""
    if not precision.startswith("float"):
        raise ValueError(f"TensorRT cannot run an {precision} bundle: add --precision float16")
    Device.choose("tensorrt", precision)


def unsupported_operators(model: onnx.ModelProto) -> set[str]:
    return _operators(model.graph) - set(_OPERATORS.split())


def _operators(graph: onnx.GraphProto) -> set[str]:
    found = set()
    for node in graph.node:
        found.add(node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}")
        found.update(*(_operators(attribute.g) for attribute in node.attribute))  # of branches and loops
    return found


def build(folder: Path) -> None:
    manifest = read_manifest(folder)
    graphs = [graph for graph in ENGINE_GRAPHS if graph in manifest.graphs]
    # ONNX Runtime would split a graph around such an operator, and the parts' inputs have no profiles.
    for graph in graphs:
        if operators := unsupported_operators(onnx.load(folder / f"{graph}.onnx")):
            raise ValueError(f"TensorRT cannot run {', '.join(sorted(operators))}, in {folder / graph}.onnx")
    run_every_graph(Bundle(folder, "tensorrt"))
    # A graph that TensorRT turns down whole goes to CUDA, with no error.
    for graph in graphs:
        if not any((folder / ENGINES).glob(f"{engine_prefix(manifest, graph)}*.engine")):
            raise ValueError(f"TensorRT left no engine for {graph}.onnx in {folder / ENGINES}")


def run_every_graph(bundle: Bundle) -> None:
    """As a server runs them."""
    manifest, tokens, rows = bundle.manifest, Tokens(bundle, 2, kept=1), np.arange(2)
    memory, first = bundle.read(manifest.rest).memory, np.zeros_like(rows)
    for row in rows.tolist():
        tokens.open(row, 0, bundle.opening, memory, read=1)
    tokens.sample(rows, first, first)
    features = tokens.decode(rows, first)
    if "observer" in manifest.graphs:
        bundle.observe(np.concatenate(features))
    if "words" in manifest.graphs:
        tokens.write(memory, voice=0)
