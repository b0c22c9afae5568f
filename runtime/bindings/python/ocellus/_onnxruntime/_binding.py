"""OrtValue and I/O binding. Values lie in host memory, whatever device they are asked for on."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._types import DTYPES, TYPE_NAMES, Array, Error

# By TensorProto's numbers for them.
_NAMES = ["", "f32", "u8", "i8", "u16", "i16", "i32", "i64", "", "bool", "f16", "f64", "u32", "u64"]
_ONNX_TYPES = {number: DTYPES[name] for number, name in enumerate(_NAMES) if name}


def onnx_name(dtype: np.dtype[Any]) -> str:
    return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype.name, dtype.name) })"


def _to_dtype(element_type: Any) -> np.dtype[Any]:
    is_number = isinstance(element_type, int)
    dtype = _ONNX_TYPES.get(element_type) if is_number else np.dtype(element_type)
    if dtype is None or dtype not in TYPE_NAMES:
        raise Error(f"elements of type {element_type} are not supported", "unsupported")
    return dtype


def _at_address(device_type: str, element_type: Any, shape: Sequence[int], address: int) -> Array:
    if device_type != "cpu":
        raise Error(f"an address on '{device_type}' cannot be bound: give host memory")
    dtype = _to_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise Error("the address to bind is 0")
    memory = memoryview((ctypes.c_char * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(shape)


class OrtValue:
    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """On "cpu" it shares the array's memory. For any other device it is a copy."""
        return cls(np.asarray(numpy_obj) if device_type == "cpu" else np.array(numpy_obj))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return cls(np.zeros(shape, _to_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        return cls(np.from_dlpack(data))

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self._array, dtype)

    def numpy(self) -> Array:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return onnx_name(self._array.dtype)

    def element_type(self) -> int:
        return next(number for number, dtype in _ONNX_TYPES.items() if dtype == self._array.dtype)

    def data_ptr(self) -> int:
        return int(self._array.ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def update_inplace(self, data: Array | OrtValue) -> None:
        new, own = np.asarray(data), self._array
        if new.dtype != own.dtype or new.size != own.size:
            raise Error(
                f"{new.dtype} {list(new.shape)} does not fit a value of {own.dtype} {self.shape()}"
            )
        own[...] = new.reshape(own.shape)


class IOBinding:
    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, ArrayLike] = {}
        self._destinations: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: ArrayLike) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = _at_address(device_type, element_type, shape, buffer_ptr)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without an address, each run gives a new value."""
        if buffer_ptr is None:
            self._destinations[name] = None
        elif element_type is None or shape is None:
            raise Error(f"the address for output '{name}' needs a type and a shape")
        else:
            memory = _at_address(device_type, element_type, shape, buffer_ptr)
            self._destinations[name] = OrtValue(memory)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """Of the last run, in the order in which they were bound."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """A run has ended when it returns, so there is nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """A run has ended when it returns, so there is nothing to wait for."""

    def _deliver(self, outputs: list[Array]) -> None:
        self._results = []
        for destination, output in zip(self._destinations.values(), outputs, strict=True):
            if destination is not None:
                destination.update_inplace(output)
            self._results.append(destination or OrtValue(output))
