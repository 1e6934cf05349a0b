"""Write a bundle: export the graphs, quantise them, and describe them in a manifest."""

import logging
import tempfile
import warnings
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from motionchain.engine.manifest import FILES, FORMAT, MANIFEST, OPENING, VOCABULARY, Manifest, Port, Signature, digest
from motionchain_models.corpus.captures import FPS
from motionchain_models.networks.decoder import ENDED, OLDEST
from motionchain_models.networks.model import MAX_TEXT_TOKENS, Model
from motionchain_models.networks.tokenizer import FRAMES_PER_TOKEN

from .graphs import Graph, graphs, opening
from .parity import check_parity

TEMPERATURE = 0.8
_LARGE = 40_000  # weights in a matrix worth quantising


def export_bundle(checkpoint: Path, folder: Path, int8: bool = True) -> dict[str, float]:
    """Returns how far the bundle is from PyTorch. If that is too far, it raises, and the folder is left as it was."""
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
        raise ValueError(f"{folder} holds other files than a bundle: choose an empty folder")
    model = Model.load(checkpoint)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        _write(model, Path(scratch), int8)
        errors = check_parity(model, Path(scratch))
        folder.mkdir(exist_ok=True)
        for name in (*FILES, MANIFEST):
            Path(scratch, name).replace(folder / name)
    return errors


def _write(model: Model, folder: Path, int8: bool) -> None:
    signatures = {}
    for name, graph in graphs(model).items():
        proto, path = _trace(graph), folder / f"{name}.onnx"
        signatures[name] = Signature(
            *({port.name: _port(port) for port in ports} for ports in (proto.graph.input, proto.graph.output))
        )
        # Frames stay float32: int8 scales depend on the window, so a stream would differ from the whole sequence.
        if int8 and name != "frames":
            _quantize(proto, path)
        else:
            onnx.save(proto, path)
    model.text.save(str(folder / VOCABULARY), pretty=False)
    start = opening(model)
    np.savez(folder / OPENING, codes=start["codes"], cache=start["cache"], memory=start["memory"])
    manifest = Manifest(
        format=FORMAT,
        precision="int8" if int8 else "float32",
        fps=FPS,
        frames_per_token=FRAMES_PER_TOKEN,
        codes_per_token=model.config.preset.tokenizer.depth,
        reach=model.tokenizer.reach,
        window=model.decoder.size.window - 1,
        oldest_phase=OLDEST,
        ended_phase=ENDED,
        temperature=TEMPERATURE,
        text_tokens=MAX_TEXT_TOKENS,
        names=model.config.names,
        graphs=signatures,
        sha256={name: digest(folder / name) for name in FILES},
    )
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))


def _trace(graph: Graph) -> onnx.ModelProto:
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph.module.eval(),
            kwargs=graph.inputs,
            output_names=graph.outputs,
            dynamic_shapes=graph.axes,
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # The exporter notes each node's Python stack, with the paths of the machine that it ran on.
    for node in proto.graph.node:
        node.ClearField("metadata_props")
    proto.graph.ClearField("metadata_props")
    proto.graph.ClearField("value_info")
    return proto


def _port(value: onnx.ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    shape: list[int | str] = [axis.dim_param or axis.dim_value for axis in tensor.shape.dim]
    return Port(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, shape)


def _quantize(proto: onnx.ModelProto, path: Path) -> None:
    """The large matrices and the word embeddings. Codebooks stay exact, since fine codes lie close together."""
    sizes = {weight.name: np.prod(weight.dims) for weight in proto.graph.initializer if len(weight.dims) == 2}
    exact = [node.name for node in proto.graph.node if max(sizes.get(name, 0) for name in node.input or [""]) < _LARGE]
    exact += [
        node.name
        for node in proto.graph.node
        if node.op_type == "Gather" and "embed" not in node.input[0] and "shared" not in node.input[0]
    ]
    logging.getLogger().setLevel(logging.ERROR)
    # Seven-bit weights, because eight can overflow the 16-bit sums of x86 processors without VNNI.
    quantize_dynamic(
        proto,
        path,
        ["MatMul", "Gather"],
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
        nodes_to_exclude=exact,
    )
