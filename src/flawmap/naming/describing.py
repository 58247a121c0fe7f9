"""Get the network, and describe many crops on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from safetensors.numpy import load

from flawmap import pretrained
from flawmap._arrays import Array
from flawmap._threads import one_blas_thread, usual_thread_count
from flawmap.errors import SettingError
from flawmap.imaging.network import load_weights, stored_weights
from flawmap.records.recipe import Recipe

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def network_weights(recipe: Recipe, folder: str | os.PathLike[str] | None) -> dict[str, Array]:
    """From the recipe's own files if they have them, so that an offline PC needs nothing more."""
    for linked in recipe.files:
        with suppress(SettingError):
            if weights := stored_weights(load(linked.data())):
                return weights
    try:
        return load_weights(pretrained.locate(folder))
    except pretrained.UnavailableError as error:
        raise pretrained.UnavailableError(f"{error}. Kinds need the pretrained model: {pretrained.ADVICE}") from None


def in_threads(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """In order, taking only a few items ahead."""
    pending: deque[Future[Answer]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(count := usual_thread_count()) as executor:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
