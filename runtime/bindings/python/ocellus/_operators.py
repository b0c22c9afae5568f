"""Operators of the user's own."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import from_native, to_arrays
from ._types import Array, Error

if TYPE_CHECKING:
    from ._model import Model

_Tensor = tuple[str, list[int], Array]
# What a user's code has just raised on this thread, while native frames turn it into an Error.
_raised = threading.local()


@dataclass(frozen=True, eq=False)
class CustomOperator:
    """What the nodes of one name compute. It has a body; or else a kernel, a function or both.

    The name is DOMAIN.TYPE for an ONNX file's node, and tflite.NAME for a TFLite file's.
    """

    name: str
    _: KW_ONLY
    inputs: Sequence[str] = ("x",)
    """With `outputs`, the shape rule of a kernel or a function, as in "x: f32 [n, c, h, w]"."""
    outputs: Sequence[str] = ("y",)
    """Without a type or a shape, an output has the first input's."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Those that a node may have, with their defaults."""
    required_attributes: Sequence[str] = ()
    body: Model | Callable[..., Model] | None = None
    """The model that stands in a node's place, or a function from the attributes to that."""
    kernel: str = ""
    """Statements of OpenCL C, which run once for each `item`."""
    helpers: str = ""
    """Functions and macros that the kernel uses."""
    items: str = ""
    """How many there are, as in "n * h". By default, one for each element of the first output."""
    group_size: int = 0
    """If not 0, so many neighbouring items form a work-group."""
    function: Callable[..., Any] | None = None
    """From the inputs, and the attributes as keywords, to an array or a tuple of arrays."""

    def __post_init__(self) -> None:
        if self.function is not None and not callable(self.function):
            raise Error(f"operator '{self.name}': its function cannot be called")
        _to_native(self)  # So that a mistake is reported where it is made.


@dataclass(frozen=True)
class UnknownNode:
    """A node whose operator is neither one of Ocellus's nor one that you have given."""

    op: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


def _listed(texts: Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _to_attribute(owner: str, name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return to_arrays({name: value}, {})
    plain = np.asarray(value)
    if plain.ndim > 1 or plain.dtype.kind not in "biufU":
        raise Error(
            f"operator '{owner}': the default of '{name}' must be a number, a text, a list of "
            "either, or an array; without one, list it in required_attributes"
        )
    return (plain.astype(int) if plain.dtype.kind == "b" else plain).tolist()


def _from_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: from_native(value) if isinstance(value, tuple) else value
        for name, value in attributes.items()
    }


def _to_native(op: CustomOperator) -> _native.CustomOperator:
    return _native.CustomOperator(
        op.name,
        _listed(op.inputs),
        _listed(op.outputs),
        {name: _to_attribute(op.name, name, value) for name, value in op.attributes.items()},
        _listed(op.required_attributes),
        op.body,
        op.kernel,
        op.helpers,
        str(op.items),
        op.group_size,
        op.function,
    )


def to_native(operators: CustomOperator | Iterable[CustomOperator]) -> list[_native.CustomOperator]:
    listed = [operators] if isinstance(operators, CustomOperator) else list(operators)
    if not all(isinstance(each, CustomOperator) for each in listed):
        raise Error("give the operators as a list of ocellus.CustomOperator")
    return list(map(_to_native, listed))


def custom_operators(model: _native.Model) -> list[CustomOperator]:
    operators = []
    for native in model.custom_operators():
        given = dict(zip(CustomOperator.__dataclass_fields__, native.fields(), strict=True))
        given["attributes"] = _from_attributes(given["attributes"])
        operators.append(CustomOperator(**given))
    return operators


def unknown_nodes(model: _native.Model) -> list[UnknownNode]:
    return [
        UnknownNode(op, name, inputs, outputs, _from_attributes(attributes))
        for op, name, inputs, outputs, attributes in _native.unknown_nodes(model)
    ]


# The native module calls the rest.


def _failure(error: BaseException) -> bytes:
    text = "".join(traceback.format_exception_only(error)).strip().replace("\0", " ")
    encoded = text.encode(errors="replace")
    _raised.latest = encoded.decode(), error
    return encoded


def call_function(
    function: Callable[..., Any], arguments: tuple[list[_Tensor], dict[str, Any]]
) -> list[tuple[str, str, Array]] | bytes:
    try:
        results = function(*map(from_native, arguments[0]), **_from_attributes(arguments[1]))
        results = results if isinstance(results, tuple | list) else [results]
        for each in results:
            if not hasattr(each, "dtype"):
                raise TypeError(f"it must give arrays, but gave {type(each).__name__}")
        return to_arrays({f"result {i}": each for i, each in enumerate(results)}, {})
    except BaseException as error:
        return _failure(error)


def call_body(body: Any, attributes: dict[str, Any]) -> _native.Model | bytes:
    try:
        model = body(**_from_attributes(attributes)) if callable(body) else body
        native = getattr(model, "_native", None)
        if not isinstance(native, _native.Model):
            raise TypeError(f"it must give a Model, but gave {type(model).__name__}")
        return native
    except BaseException as error:
        return _failure(error)


def make_error(message: str, code: str) -> BaseException:
    """With the user's exception as its cause. One such as KeyboardInterrupt stays itself."""
    error = Error(message, code)
    text, cause = vars(_raised).pop("latest", ("", None))
    if not isinstance(cause, BaseException) or not message.endswith(text):
        return error
    error.__cause__ = cause
    return error if isinstance(cause, Exception) else cause
