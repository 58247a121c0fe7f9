"""The first blocks of DINOv2-small, as an ONNX Runtime graph made from the weights alone."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from flawmap._arrays import Array

TOKEN = 14  # Pixels a side, after scaling.
TAPS = (4, 9)  # The blocks whose output is used: one that sees texture, and one that sees shapes.
_WIDTH, _HEADS, _TRAINED_SIDE, _EPSILON = 384, 6, 37, 1e-6
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
_LARGEST_WEIGHT = 63  # Seven bits: with eight, AVX2's sums of byte products overflow.


@lru_cache(maxsize=1)
def load_weights(path: Path, *, quantised: bool = True) -> dict[str, Array]:
    """What `Network` needs from the published file. Layer scales are folded in, and matrices turned to bytes."""
    from safetensors.numpy import load_file

    given = load_file(path)
    positions = given["embeddings.position_embeddings"][0]
    weights = {
        "patch.weight": given["embeddings.patch_embeddings.projection.weight"]
        .transpose(2, 3, 1, 0)
        .reshape(-1, _WIDTH),
        "positions": positions[1:].reshape(_TRAINED_SIDE, _TRAINED_SIDE, _WIDTH)
        + given["embeddings.patch_embeddings.projection.bias"],
        "first": given["embeddings.cls_token"][0] + positions[0],
    }
    for block in range(max(TAPS)):
        own = {name.removeprefix(f"encoder.layer.{block}."): array for name, array in given.items()}
        layers = {name: (f"attention.attention.{name}", 1) for name in ("query", "key", "value")} | {
            "mix": ("attention.output.dense", own["layer_scale1.lambda1"]),
            "widen": ("mlp.fc1", 1),
            "narrow": ("mlp.fc2", own["layer_scale2.lambda1"]),
        }
        for name, (source, gain) in layers.items():
            matrix = own[f"{source}.weight"].T * gain
            if quantised:
                step = weights[f"{block}.{name}.step"] = np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT + 1e-20
                matrix = np.rint(matrix / step).astype(np.int8)
            weights[f"{block}.{name}.weight"], weights[f"{block}.{name}.bias"] = matrix, own[f"{source}.bias"] * gain
        weights |= {f"{block}.norm{n}.{part}": own[f"norm{n}.{part}"] for n in (1, 2) for part in ("weight", "bias")}
    return {name: np.ascontiguousarray(array) for name, array in weights.items()}


def weights_to_store(weights: dict[str, Array]) -> dict[str, Array]:
    """Named for a file that holds other arrays too."""
    return {f"network.{name}": array for name, array in weights.items()}


def stored_weights(arrays: dict[str, Array]) -> dict[str, Array]:
    return {name.removeprefix("network."): array for name, array in arrays.items() if name.startswith("network.")}


class Network:
    """Turns an RGB tile, whose sides are whole tokens, into a vector for each token."""

    def __init__(self, weights: dict[str, Array]) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Images and bands are spread over the cores already.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_graph(weights), options, providers=["CPUExecutionProvider"])
        self._patch, self._first = weights["patch.weight"], weights["first"]
        self._positions = lru_cache(maxsize=16)(lambda rows, columns: _resized(weights["positions"], rows, columns))

    def outputs(self, tile: Array) -> list[Array]:
        """Each tapped block's tokens, rows x columns x 384."""
        rows, columns = (side // TOKEN for side in tile.shape[:2])
        patches = ((tile - _MEAN) / _DEVIATION).reshape(rows, TOKEN, columns, -1).swapaxes(1, 2)
        tokens = patches.reshape(rows * columns, -1) @ self._patch + self._positions(rows, columns)
        taps = self._session.run(None, {"tokens": np.vstack([self._first, tokens])[None]})
        return [tap[0, 1:].reshape(rows, columns, _WIDTH) for tap in taps]

    def __call__(self, tile: Array) -> Array:
        return np.dstack([tap / np.linalg.norm(tap, axis=2, keepdims=True) for tap in self.outputs(tile)])


def _resized(positions: Array, rows: int, columns: int) -> Array:
    # OpenCV limits the number of channels.
    groups = np.split(positions, _HEADS, axis=2)
    resized = [cv2.resize(group, (columns, rows), interpolation=cv2.INTER_CUBIC) for group in groups]
    return np.dstack(resized).reshape(-1, _WIDTH)


def _graph(weights: dict[str, Array]) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def linear(x: str, name: str) -> str:
        if f"{name}.step" not in weights:
            return node("Add", node("MatMul", x, f"{name}.weight"), f"{name}.bias")
        inputs = x, f"{name}.weight", f"{name}.step", "", f"{name}.bias"
        return node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def norm(x: str, name: str) -> str:
        return node("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=_EPSILON)

    x, after = "tokens", []
    for block in range(max(TAPS)):
        seen = norm(x, f"{block}.norm1")
        parts = (linear(seen, f"{block}.{name}") for name in ("query", "key", "value"))
        attended = node("MultiHeadAttention", *parts, num_heads=_HEADS, domain="com.microsoft")
        x = node("Add", x, linear(attended, f"{block}.mix"))
        wide = node("Gelu", linear(norm(x, f"{block}.norm2"), f"{block}.widen"), domain="com.microsoft")
        x = node("Add", x, linear(wide, f"{block}.narrow"))
        after.append(x)
    ends = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "tokens", _WIDTH])
        for name in ("tokens", *(after[block - 1] for block in TAPS))
    ]
    constants = [numpy_helper.from_array(array, name) for name, array in weights.items() if name[0].isdigit()]
    graph = helper.make_graph(nodes, "dinov2", ends[:1], ends[1:], constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
