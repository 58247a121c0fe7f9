"""All that was taught, as the bytes of one safetensors file. The examples are kept, so that more can be added."""

import json
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load, save

from flawmap._arrays import Array
from flawmap.errors import SettingError
from flawmap.imaging.network import stored_weights, weights_to_store

_FORMAT_VERSION = 1


class Lesson(NamedTuple):
    """Each field but the last has an entry for each example.

    Attributes:
        rows: From `describe`.
        labels: Its kind's place in the recipe.
        held_out: Its fit to each kind, by a classifier that has not seen it.
        identities: The hash of its pixels.
        thumbnails: For the page.
        names: Where it came from.
        network: The weights that gave the rows.
    """

    rows: Array
    labels: Array
    held_out: Array
    identities: Array
    thumbnails: Array
    names: list[str]
    network: dict[str, Array]

    def pack(self) -> bytes:
        arrays = {name: getattr(self, name) for name in self._fields[:-2]} | weights_to_store(self.network)
        arrays["format_version"] = np.array([_FORMAT_VERSION])
        arrays["names"] = np.frombuffer(json.dumps(self.names).encode(), np.uint8)
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        arrays = load(data)
        if (version := arrays["format_version"][0]) != _FORMAT_VERSION:
            raise SettingError(f"the recipe's teaching has format {version}: it needs a later flawmap")
        own = (arrays[name] for name in cls._fields[:-2])
        return cls._make([*own, json.loads(arrays["names"].tobytes()), stored_weights(arrays)])
