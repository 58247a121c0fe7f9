"""How pixel and matrix loops are compiled. numba takes long to import, so that waits until a loop needs it."""

from collections.abc import Callable
from functools import cache, wraps
from itertools import product
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_type_hints

from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")

# The arguments of a `pixel_loop`. Arrays must be writable, and all but a window contiguous.
Line = Annotated[NDArray[Any], "float32[::1]"]
Plane = Annotated[NDArray[Any], "float32[:, ::1]"]
Stack = Annotated[NDArray[Any], "float32[:, :, ::1]"]
Sums = Annotated[NDArray[Any], "float64[::1]"]
Mask = Annotated[NDArray[Any], "uint8[:, ::1]"]
Indices = Annotated[NDArray[Any], "intp[::1]"]
IndexRows = Annotated[NDArray[Any], "intp[:, ::1]"]
PlaneOrMask = Annotated[NDArray[Any], "float32[:, ::1]", "uint8[:, ::1]"]
PlaneWindow = Annotated[NDArray[Any], "float32[:, :]"]
_SCALARS = {int: ["intp"], float: ["float32"]}

# Enough freedom to vectorise sums, while NaN and infinity keep their meaning.
_FREEDOM = {"reassoc", "contract", "nsz"}
_pixel_loops: list[Callable[[], object]] = []
_to_tell: list[Callable[[], object]] = []


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile for each new set of types that it is called with. Kernels may call each other."""
    return _compiled(function, None, _FREEDOM)


def pixel_loop(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, for the annotated types alone, which keeps a first run short. It must not see NaN."""

    @cache
    def compiled() -> Callable[P, R]:
        hints = [hint for name, hint in get_type_hints(function, include_extras=True).items() if name != "return"]
        choices = (_SCALARS.get(hint) or get_args(hint)[1:] for hint in hints)
        return _compiled(function, [f"({', '.join(types)},)" for types in product(*choices)], _FREEDOM | {"nnan"})

    _pixel_loops.append(compiled)
    return wraps(function)(lambda *arguments: compiled()(*arguments))  # type: ignore[call-arg, return-value]


def load_pixel_loops() -> None:
    """Get those of every imported module ready now, so that none holds up a line later."""
    for compiled in _pixel_loops:
        compiled()


def before_first_compiling(tell: Callable[[], object]) -> None:
    """`tell` is called once, and not at all if the machine code is found on disk."""
    _to_tell[:] = [tell]


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            while _to_tell:
                _to_tell.pop()()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())
    return numba


def _compiled(function: Callable[P, R], signatures: list[str] | None, freedom: set[str]) -> Callable[P, R]:
    """The machine code is kept on disk, if some folder is writable."""
    numba = _numba()
    options = {"nogil": True, "error_model": "numpy", "fastmath": freedom, "no_cfunc_wrapper": True}
    try:
        return numba.njit(signatures, cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(signatures, **options)(function)
