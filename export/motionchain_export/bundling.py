"""Write a bundle: export the graphs, quantise them, and describe them in a manifest."""

import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from onnx import helper

from motionchain.engine.bundle import Bundle
from motionchain.engine.devices import ENGINES
from motionchain.engine.manifest import (
    ANSWERS,
    FILES,
    FORMAT,
    MANIFEST,
    TABLES,
    VOCABULARY,
    Manifest,
    Port,
    Precision,
    Signature,
    digest,
)
from motionchain_models.corpus.captures import FPS
from motionchain_models.corpus.repertoire import STAND
from motionchain_models.networks.decoder import ENDED, OLDEST, SPEAKING
from motionchain_models.networks.model import MAX_TEXT_TOKENS, Model
from motionchain_models.networks.tokenizer import FRAMES_PER_TOKEN

from .calibration import input_moments
from .graphs import Graph, graphs, memory_tables
from .parity import check_parity
from .precision import convert, large_products

TEMPERATURE = 0.8
_OPSET = 20


def export_bundle(model: Model, folder: Path, precision: Precision = "int8") -> dict[str, float]:
    """Returns how far the bundle is from PyTorch. If that is too far, it raises, and the folder is left as it was."""
    with drafting(folder) as draft:
        write_bundle(model, draft, precision)
        return check_parity(model, draft)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yields a folder to write a bundle in, whose files move to `folder` only if the block succeeds."""
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
        raise ValueError(f"{folder} holds other files than a bundle: choose an empty folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        yield Path(scratch)
        folder.mkdir(exist_ok=True)
        shutil.rmtree(folder / ENGINES, ignore_errors=True)  # TensorRT's cache does not notice new weights
        for name in (*FILES, MANIFEST):
            if Path(scratch, name).exists():
                Path(scratch, name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def cache_type(precision: Precision) -> torch.dtype:
    """In which keys and values are kept."""
    return torch.float32 if precision == "float32" else torch.float16


def write_graphs(graphs: dict[str, Graph], folder: Path, precision: Precision) -> dict[str, Signature]:
    signatures = {}
    for name, graph in (graphs | {"store": None}).items():
        proto = _trace(graph) if graph else _store(cache_type(precision))
        if name in ("frames", "observer"):
            convert(proto, "float32")  # quantisation would show as tremor, and would round clips to other codes
        elif precision != "int4":
            convert(proto, precision)
        elif name != "step":  # four bits pay only there, where every token reads all weights: see `finish_bundle`
            convert(proto, "int8")
        signatures[name] = _signature(proto)
        onnx.save(proto, folder / f"{name}.onnx")
    return signatures


def finish_bundle(manifest: Manifest, folder: Path) -> None:
    """Last of all, since the manifest holds the other files' checksums, and int4 is calibrated on a running bundle."""
    if manifest.precision == "int4":
        step = onnx.load(path := folder / "step.onnx")
        nodes, outputs, taps = len(step.graph.node), len(step.graph.output), large_products(step.graph)
        for name, width in taps.items():
            step.graph.node.append(helper.make_node("Flatten", [name], [tap := f"{name}.tap"], axis=-1))
            step.graph.output.append(helper.make_tensor_value_info(tap, onnx.TensorProto.FLOAT, ["batch", width]))
        onnx.save(step, path)
        _write_manifest(msgspec.structs.replace(manifest, graphs=manifest.graphs | {"step": _signature(step)}), folder)
        moments = input_moments(Bundle(folder, "cpu"), [port.name for port in step.graph.output[outputs:]])
        del step.graph.node[nodes:], step.graph.output[outputs:]
        convert(step, "int4", dict(zip(taps, moments, strict=True)))
        onnx.save(step, path)
    _write_manifest(manifest, folder)


def _write_manifest(manifest: Manifest, folder: Path) -> None:
    sums = {name: digest(folder / name) for name in FILES if (folder / name).exists()}
    text = msgspec.json.encode(msgspec.structs.replace(manifest, sha256=sums))
    (folder / MANIFEST).write_bytes(msgspec.json.format(text, indent=1))


def write_bundle(model: Model, folder: Path, precision: Precision) -> None:
    kept = cache_type(precision)
    model.text.save(str(folder / VOCABULARY), pretty=False)
    model.answers.save(str(folder / ANSWERS), pretty=False)
    anchors, rest = memory_tables(model, kept)
    np.savez(folder / TABLES, opening=model.config.opening, anchors=anchors, rest=rest)
    manifest = Manifest(
        format=FORMAT,
        precision=precision,
        fps=FPS,
        frames_per_token=FRAMES_PER_TOKEN,
        codes_per_token=model.config.preset.tokenizer.depth,
        reach=model.tokenizer.reach,
        window=model.decoder.size.window - 1,
        oldest_phase=OLDEST,
        ended_phase=ENDED,
        speaking_phase=SPEAKING,
        temperature=TEMPERATURE,
        text_tokens=MAX_TEXT_TOKENS,
        names=model.config.names,
        actions=model.config.actions,
        rest=STAND.action,
        graphs=write_graphs(graphs(model, kept), folder, precision),
        sha256={},
    )
    finish_bundle(manifest, folder)


def _trace(graph: Graph) -> onnx.ModelProto:
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph.module.eval(),
            kwargs=graph.inputs,
            output_names=graph.outputs,
            dynamic_shapes=graph.axes,
            opset_version=_OPSET,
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


def _store(kept: torch.dtype) -> onnx.ModelProto:
    """Writes rows of a pool. With its output bound to its input, nothing else is copied."""
    kind = onnx.TensorProto.FLOAT if kept == torch.float32 else onnx.TensorProto.FLOAT16
    table, rows, values, updated = (
        helper.make_tensor_value_info("table", kind, ["all_rows", "channels"]),
        helper.make_tensor_value_info("rows", onnx.TensorProto.INT64, ["slots", "slot_rows", 1]),
        helper.make_tensor_value_info("values", kind, ["slots", "slot_rows", "channels"]),
        helper.make_tensor_value_info("updated", kind, ["all_rows", "channels"]),
    )
    node = helper.make_node("ScatterND", ["table", "rows", "values"], ["updated"])
    graph = helper.make_graph([node], "store", [table, rows, values], [updated])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=10)


def _signature(proto: onnx.ModelProto) -> Signature:
    return Signature(*({port.name: _port(port) for port in ports} for ports in (proto.graph.input, proto.graph.output)))


def _port(value: onnx.ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    shape: list[int | str] = [axis.dim_param or axis.dim_value for axis in tensor.shape.dim]
    return Port(helper.tensor_dtype_to_np_dtype(tensor.elem_type).name, shape)
