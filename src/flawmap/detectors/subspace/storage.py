"""A model as the bytes of one safetensors file. It holds numbers only, the network's weights among them."""

import numpy as np
from safetensors.numpy import load, save

from flawmap._arrays import Array
from flawmap.detectors.subspace.builtin import builtin_features
from flawmap.detectors.subspace.lens import Lens
from flawmap.detectors.subspace.model import Model, Weights
from flawmap.detectors.subspace.probe import Probe
from flawmap.detectors.subspace.union import Union
from flawmap.detectors.subspace.view import Experts, Scales, View
from flawmap.errors import SettingError
from flawmap.imaging.network import Network, stored_weights, weights_to_store

_FORMAT_VERSION = 1


def pack(model: Model, lens: Lens, network: dict[str, Array]) -> bytes:
    arrays = {"format_version": np.array([_FORMAT_VERSION]), "lens": np.array([lens.scale, lens.gain])}
    arrays |= {"weights": np.array(model.weights), "largest": np.array(lens.largest)}
    arrays |= weights_to_store(network)
    for number, view in enumerate(model.views):
        for part, values in (view.experts._asdict() | {"scales": view.scales}).items():
            arrays |= {f"{number}.{part}.{name}": array for name, array in (values._asdict() if values else {}).items()}
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def unpack(data: bytes) -> tuple[Model, Lens]:
    arrays = load(data)
    if (version := arrays["format_version"][0]) != _FORMAT_VERSION:
        raise SettingError(f"the recipe's model has format {version}: it needs a later flawmap")

    def part(prefix: str) -> dict[str, Array]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    views: list[View] = []
    while union := part(f"{(number := len(views))}.union."):
        taught = Probe(**own) if (own := part(f"{number}.taught.")) else None
        experts = Experts(Union(**union), Probe(**part(f"{number}.drawn.")), taught)
        views.append(View(experts, Scales(**part(f"{number}.scales."))))
    extract = Network(weights) if (weights := stored_weights(arrays)) else builtin_features
    scale, gain = arrays["lens"].tolist()
    lens = Lens(extract, scale, gain, tuple(map(tuple, arrays["largest"].tolist())))
    return Model(tuple(views), Weights(*arrays["weights"].tolist())), lens
