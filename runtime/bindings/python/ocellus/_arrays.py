"""From what a caller gives as inputs to arrays that the native module reads, and back."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._types import DTYPES, TYPE_NAMES, Array, Error

Inputs = Mapping[str, ArrayLike]
_NUMBERS = (Real, Decimal, np.bool_)
# NumPy's limit. It also ends the walk through a list that holds itself.
_MOST_AXES = 64
# Arrays go as plain bits, which every version of NumPy can hand over.
_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def _is_array(value: object) -> bool:
    return hasattr(value, "dtype") or hasattr(value, "__dlpack__")


def _read_array(name: str, value: Any) -> Array:
    try:
        if isinstance(value, np.ndarray | np.generic) or not hasattr(value, "__dlpack__"):
            return np.asarray(value)
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input '{name}' must be a plain tensor in host memory: {error}") from error


def _check_arrays_within(name: str, value: object, dtype: np.dtype[Any], depth: int = 0) -> None:
    """An array in a list must have the input's type, as it must by itself."""
    if _is_array(value):
        array = _read_array(name, value)
        if array.ndim > 0 and array.dtype.newbyteorder("=") != dtype:
            given = TYPE_NAMES.get(array.dtype.newbyteorder("="), array.dtype)
            raise Error(
                f"input '{name}' takes {TYPE_NAMES[dtype]}, but was given a list of {given} arrays"
            )
    elif isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview):
        if depth == _MOST_AXES:
            raise Error(f"input '{name}' is a list that is nested too deeply")
        if not all(issubclass(kind, _NUMBERS) for kind in set(map(type, value))):
            for each in value:
                _check_arrays_within(name, each, dtype, depth + 1)


def _converted(numbers: Array, dtype: np.dtype[Any]) -> Array | None:
    """None unless each keeps its value. A float may be rounded, but not to infinity."""
    try:
        with np.errstate(all="ignore"):
            array = numbers.astype(dtype)
            if dtype.kind == "f":
                fits = np.isfinite(array) == np.isfinite(numbers.astype(float))
            else:
                fits = array.astype(numbers.dtype) == numbers
                fits &= (array < 0) == (numbers < 0)
    except (ArithmeticError, ValueError):
        return None
    return array if np.all(fits) else None


def _read_numbers(name: str, value: Any, dtype: np.dtype[Any]) -> Array:
    _check_arrays_within(name, value, dtype)
    try:
        numbers = np.asarray(value)
    except ValueError as error:
        raise Error(f"input '{name}' is a list whose rows differ in shape") from error
    if numbers.dtype == dtype:
        return numbers
    if numbers.dtype.kind not in "biuf" or (numbers.dtype.kind == "f" and dtype.kind != "f"):
        # Python's own numbers, since a double rounds a large integer.
        numbers = np.asarray(value, object)
        for each in numbers.flat:
            if not isinstance(each, _NUMBERS) and not (_is_array(each) and each.shape == ()):
                raise Error(f"input '{name}' takes numbers, but holds a {type(each).__name__}")
    if (array := _converted(numbers, dtype)) is not None:
        return array
    rest = numbers.ravel()
    while rest.size > 1:
        first, second = np.array_split(rest, 2)
        rest = first if _converted(first, dtype) is None else second
    raise Error(f"input '{name}' takes {TYPE_NAMES[dtype]}, which cannot hold {rest[0]}")


def check_names(inputs: object, names: Iterable[str]) -> None:
    if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
        raise Error(f"give the inputs as a dict, with the keys {sorted(names)}")


def _usable_array(name: str, value: Any, dtypes: Mapping[str, np.dtype[Any]]) -> Array:
    if _is_array(value):
        array = _read_array(name, value)
    elif name in dtypes:
        array = _read_numbers(name, value, dtypes[name])
    else:
        array = np.zeros(0)  # The run refuses the name.
    dtype = array.dtype.newbyteorder("=")
    if dtype not in TYPE_NAMES:
        raise Error(f"input '{name}' is an array of {array.dtype}, which is not supported")
    is_usable = array.flags.aligned and all(s % array.itemsize == 0 for s in array.strides)
    return array if dtype == array.dtype and is_usable else np.array(array, dtype, order="C")


def to_arrays(inputs: Inputs, dtypes: Mapping[str, np.dtype[Any]]) -> list[tuple[str, str, Array]]:
    check_names(inputs, dtypes)
    arrays = []
    for name, value in inputs.items():
        # The checks of any other value would be a tenth of a small model's run.
        if type(value) is np.ndarray and value.dtype in TYPE_NAMES and value.flags.carray:
            array = value
        else:
            array = _usable_array(name, value, dtypes)
        arrays.append((name, TYPE_NAMES[array.dtype], array.view(_BITS[array.itemsize])))
    return arrays


def from_native(tensor: tuple[str, list[int], Array]) -> Array:
    name, shape, elements = tensor
    return elements.view(DTYPES[name]).reshape(shape)
