"""Makes a Model in code. The checks and the meaning of each sign are the C++ builder's."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._arrays import to_arrays
from ._model import Model
from ._operators import CustomOperator, to_native
from ._types import DTYPES, TYPE_NAMES, Array, Error, to_info

Operand: TypeAlias = "GraphValue | ArrayLike | None"
_Sign: TypeAlias = "Callable[[GraphValue, Operand], GraphValue]"


def _type_name(dtype: DTypeLike) -> str:
    """One of our names stays: to NumPy, "u8" and "f16" would count bytes."""
    if isinstance(dtype, str) and (dtype in DTYPES or len(dtype) <= 3):
        return dtype
    try:
        return TYPE_NAMES[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        return str(dtype)  # The builder refuses it, and lists the types.


def _read(value: Any, what: str) -> tuple[list[tuple[str, str, Array]], bool]:
    """Its elements, and whether they are plain numbers, as NumPy's default scalars are too."""
    is_array = hasattr(value, "dtype") or hasattr(value, "__dlpack__")
    is_plain = not is_array or isinstance(value, np.float64 | np.int64)
    if is_plain:
        try:
            numbers = np.asarray(value)
            if numbers.dtype.kind == "O" and all(type(x) in (int, float) for x in numbers.flat):
                numbers = numbers.astype(float)
        except (ValueError, OverflowError) as error:
            raise Error(f"{what} is no array of numbers: {error}", "invalid_model") from error
        if numbers.dtype.kind not in "biuf":
            raise Error(
                f"{what} must be a value, an array or numbers, not {value!r:.60}", "invalid_model"
            )
        wide = {"b": bool, "i": np.int64, "u": np.uint64, "f": np.float64}[numbers.dtype.kind]
        value = numbers.astype(wide if numbers.size else np.int64)
    return to_arrays({what: value}, {}), is_plain


def _operand(value: Operand) -> _native.GraphOperand:
    if value is None:
        return _native.GraphOperand()
    if isinstance(value, GraphValue):
        return _native.GraphOperand(value._native)
    return _native.GraphOperand.of_array(*_read(value, "an operand"))


def _operands(values: Iterable[Any]) -> list[_native.GraphOperand]:
    """A list of values stands for its members, as in Concat(levels, axis=0)."""
    flat: list[Operand] = []
    for each in values:
        has_values = isinstance(each, list | tuple) and any(isinstance(x, GraphValue) for x in each)
        flat += each if has_values else [each]
    return list(map(_operand, flat))


def _attribute(name: str, value: Any) -> _native.NodeAttribute:
    if isinstance(value, type | np.dtype):
        return _native.NodeAttribute(_type_name(value))
    if isinstance(value, str) or (
        isinstance(value, list | tuple) and value and all(isinstance(x, str) for x in value)
    ):
        return _native.NodeAttribute(value)
    if isinstance(value, GraphValue):
        raise Error(
            f"attribute '{name}' cannot be a value: give inputs by position", "invalid_model"
        )
    # Only `value` holds a tensor, so any other array is a list.
    if name != "value" and isinstance(value, np.ndarray | np.generic) and value.ndim <= 1:
        value = value.tolist()
    arrays, is_plain = _read(value, f"attribute '{name}'")
    if is_plain and arrays[0][2].ndim > 1:
        raise Error(f"attribute '{name}' must be a flat list, or an array", "invalid_model")
    return _native.NodeAttribute.of_array(arrays, is_plain)


def _natives(values: object, what: str) -> list[_native.GraphValue]:
    natives = []
    for value in values if isinstance(values, list | tuple) else [values]:
        if not isinstance(value, GraphValue):
            raise Error(f"{what} must be a value of the graph, not {value!r:.60}", "invalid_model")
        natives.append(value._native)
    return natives


def _wrap(values: Sequence[_native.GraphValue], as_tuple: bool = False) -> Any:
    wrapped = tuple(map(GraphValue, values))
    return wrapped if as_tuple or len(wrapped) != 1 else wrapped[0]


def call_body(function: Callable[..., object], arguments: list[_native.GraphValue]) -> object:
    """The native module runs a branch or a loop's body through this."""
    return function(*map(GraphValue, arguments))


def _sign(sign: str) -> _Sign:
    return lambda a, b: GraphValue(_operand(a).combine(sign, _operand(b)))


def _signs(sign: str) -> tuple[_Sign, _Sign]:
    return _sign(sign), lambda a, b: GraphValue(_operand(b).combine(sign, _operand(a)))


class GraphValue:
    """A tensor of a graph that is being built. Its signs add nodes, and mean what NumPy's do."""

    # So that `array * value` comes here, and is not taken element by element.
    __array_ufunc__ = None

    def __init__(self, native: _native.GraphValue) -> None:
        """Not for callers: a GraphBuilder makes values."""
        self._native = native

    @property
    def name(self) -> str:
        return to_info(self._native.describe()[0]).name

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None in the few cases where only a run can tell."""
        fields, is_known, _ = self._native.describe()
        return to_info(fields).dtype if is_known else None

    @property
    def shape(self) -> list[int | str | None] | None:
        """An open size is its name, or None; so is an open rank."""
        return to_info(self._native.describe()[0]).shape

    def __repr__(self) -> str:
        return f"<ocellus.GraphValue '{self.name}': {self._native.describe()[2]}>"

    def __bool__(self) -> NoReturn:
        raise Error(
            "a value has no elements until a run: use & and |, Where, or if_else()", "invalid_model"
        )

    def __neg__(self) -> GraphValue:
        return GraphValue(self._native.negated())

    def __invert__(self) -> GraphValue:
        return GraphValue(self._native.complement())

    __add__, __radd__ = _signs("+")
    __sub__, __rsub__ = _signs("-")
    __mul__, __rmul__ = _signs("*")
    __truediv__, __rtruediv__ = _signs("truediv")
    __floordiv__, __rfloordiv__ = _signs("floordiv")
    __mod__, __rmod__ = _signs("mod")
    __pow__, __rpow__ = _signs("pow")
    __matmul__, __rmatmul__ = _signs("matmul")
    __and__, __rand__ = _signs("&")
    __or__, __ror__ = _signs("|")
    __xor__, __rxor__ = _signs("^")
    __lt__, __le__, __gt__, __ge__ = _sign("<"), _sign("<="), _sign(">"), _sign(">=")
    __eq__, __ne__ = _sign("=="), _sign("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__


@dataclass(frozen=True)
class LoopStep:
    """What one iteration gives, if that is more than the next state."""

    state: GraphValue | Sequence[GraphValue] = ()
    go_on: GraphValue | None = None
    """One bool. Without it, only the count ends the loop."""
    collected: GraphValue | Sequence[GraphValue] = ()
    """Each is stacked along a new first axis."""


class GraphBuilder:
    """Each operator is a method: `g.Softmax(x, axis=1)` is `g.op("Softmax", x, axis=1)`.

    A call that makes a mistake raises an Error, and adds nothing. One that has several results
    gives a tuple.
    """

    def __init__(self, *, opset: int | None = None) -> None:
        """Its nodes follow ONNX's opset 23, or the one that is given."""
        self._native = _native.GraphBuilder() if opset is None else _native.GraphBuilder(opset)

    def input(
        self, name: str, dtype: DTypeLike, shape: Iterable[int | str | None] | None = None
    ) -> GraphValue:
        """Each run chooses a size that is a name or None, and the rank if there is no shape."""
        extents = None
        if shape is not None:
            extents = [
                x or "" if x is None or isinstance(x, str) else operator.index(x) for x in shape
            ]
        return GraphValue(self._native.input(name, _type_name(dtype), extents))

    def constant(
        self, elements: ArrayLike, dtype: DTypeLike | None = None, *, name: str = ""
    ) -> GraphValue:
        """Copies the elements, which must fit `dtype`. Python's own default to f32, i64 or bool.

        One with a name can be made an input by `Model.with_inputs`.
        """
        wanted = "" if dtype is None else _type_name(dtype)
        return GraphValue(self._native.constant(_operand(elements), wanted, name))

    def op(
        self,
        op: str,
        /,
        *inputs: Operand | Sequence[GraphValue],
        outputs: int | None = None,
        name: str = "",
        **attributes: Any,
    ) -> Any:
        """A node of any operator. None leaves an input or an attribute out.

        With `outputs` it gives a tuple of so many results. `name` names the node and its first one.
        """
        if outputs is not None and (outputs := operator.index(outputs)) < 0:
            raise Error(f"{op} cannot have {outputs} outputs", "invalid_model")
        given = {key: _attribute(key, x) for key, x in attributes.items() if x is not None}
        results = self._native.op(outputs, op, _operands(inputs), given, name)
        return _wrap(results, as_tuple=outputs is not None)

    def define(self, op: CustomOperator) -> None:
        """Lets op() name an operator of your own."""
        self._native.define(*to_native([op]))

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op.startswith("_"):
            raise AttributeError(op)
        return partial(self.op, op)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, _native.operator_names())]

    def call(self, model: Model, /, *inputs: Operand | Sequence[GraphValue], name: str = "") -> Any:
        """Another model as a node. One for a batch of one runs on each sample of a larger."""
        if not isinstance(model, Model):
            raise TypeError("call() takes a Model, such as Model.load(path) gives")
        return _wrap(self._native.call(model._native, _operands(inputs), name))

    def if_else(
        self, condition: Operand, then_branch: Callable[[], Any], else_branch: Callable[[], Any]
    ) -> Any:
        """Each function is called once, now. A run computes only the chosen branch."""
        yes, no = (
            partial(lambda branch: _natives(branch(), "a branch's result"), each)
            for each in (then_branch, else_branch)
        )
        return _wrap(self._native.if_else(_operand(condition), yes, no))

    def loop(self, count: Operand, state: Sequence[Operand], body: Callable[..., Any]) -> Any:
        """At most `count` iterations. Gives the last state, and then what was collected.

        `body(iteration, *state)` is called once, now, and gives the next state or a LoopStep.
        """
        if not isinstance(state, list | tuple):
            raise TypeError("give the state as a list")

        def iterate(*arguments: GraphValue) -> object:
            given = body(*arguments)
            step = given if isinstance(given, LoopStep) else LoopStep(given)
            parts = (step.state, () if step.go_on is None else [step.go_on], step.collected)
            return tuple(_natives(part, "a body's result") for part in parts)

        return _wrap(self._native.loop(_operand(count), list(map(_operand, state)), iterate))

    def build(self, outputs: Mapping[str, GraphValue]) -> Model:
        """A model of all the inputs, and of what these outputs need. The builder can go on."""
        if not isinstance(outputs, Mapping) or not all(isinstance(name, str) for name in outputs):
            raise Error("give the outputs as a dict from names to values", "invalid_model")
        named = [(name, _natives([x], f"output '{name}'")[0]) for name, x in outputs.items()]
        return Model(self._native.build(named))
