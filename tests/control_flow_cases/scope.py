"""A graph or a body that is being drawn, and what is known of its values before any run."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Every value is a whole number up to this size, so products and sums are exact in any order.
LARGEST = 200
MOST_ELEMENTS = 600
FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


@dataclass(frozen=True)
class Dim:
    """Two dimensions that compare equal have the same extent in every run."""

    least: int
    most: int
    symbol: int = 0
    # Of the body that decides it. It is the same in each iteration of any deeper loop.
    depth: int = field(default=0, compare=False)

    @property
    def is_fixed(self):
        return self.least == self.most


def fixed(*extents):
    return tuple(Dim(extent, extent) for extent in extents)


@dataclass(eq=False)
class Value:
    name: str
    shape: tuple | None  # None if the rank depends on a branch.
    largest: int = LARGEST
    type: int = FLOAT
    is_read: bool = False

    @property
    def most_elements(self):
        return MOST_ELEMENTS if self.shape is None else math.prod(dim.most for dim in self.shape)

    def declaration(self, with_shape):
        if not with_shape or self.shape is None:
            return helper.make_tensor_value_info(self.name, self.type, None)
        extents = [dim.most if dim.is_fixed else None for dim in self.shape]
        return helper.make_tensor_value_info(self.name, self.type, extents)


class Scope:
    def __init__(self, random, outer=None):
        self.random = random
        self.depth = outer.depth + 1 if outer else 0
        self.symbols = outer.symbols if outer else itertools.count(1)
        # Bodies of one depth use the same names.
        self.names = (f"v{self.depth}_{number}" for number in itertools.count())
        self.tensors = list(outer.tensors) if outer else []
        self.integers = list(outer.integers) if outer else []  # Scalars, never negative.
        self.conditions = list(outer.conditions) if outer else []
        self.captured = [*self.tensors, *self.integers, *self.conditions]
        self.inputs, self.nodes, self.constants = [], [], []
        self.repeatable = list(outer.repeatable) if outer else []

    def chance(self, probability):
        return self.random.random() < probability

    def dim(self, least, most):
        return Dim(least, most, 0 if least == most else next(self.symbols), self.depth)

    def either(self, a, b):
        return a if a == b else self.dim(min(a.least, b.least), max(a.most, b.most))

    def pick(self, fits=lambda value: True):
        """A tensor that fits, more likely a recent one; or None."""
        found = [value for value in self.tensors if fits(value)]
        weights = [(i + 1) * (1 if value.is_read else 3) for i, value in enumerate(found)]
        return self.random.choices(found, weights)[0] if found else None

    def pick_axis(self):
        """A tensor of known rank, and one of its axes."""
        x = self.pick(lambda value: value.shape) or self.flatten(self.pick())
        return x, self.random.randrange(len(x.shape))

    def input(self, shape, largest=LARGEST, type=FLOAT, keep=()):
        """It may take the name of an outer tensor, other than those to `keep`, and so hide it."""
        hidden = self.pick(lambda value: value in self.captured and value not in keep)
        if hidden and len(self.tensors) > 2 and self.chance(0.15):
            self.tensors.remove(hidden)
            self.repeatable.clear()
            name = hidden.name
        else:
            name = next(self.names)
        self.inputs.append(Value(name, shape, largest, type))
        return self.inputs[-1]

    def constant(self, array):
        array = np.asarray(array)
        tensor = numpy_helper.from_array(array, next(self.names))
        if self.chance(0.3):
            self.nodes.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            self.constants.append(tensor)
        largest = int(np.abs(array.astype(int)).max(initial=0))
        return Value(tensor.name, fixed(*array.shape), largest, tensor.data_type)

    def random_constant(self, *extents):
        values = [self.random.randint(-4, 4) for _ in range(math.prod(extents))]
        return self.constant(np.array(values, "f4").reshape(extents))

    def node(self, op, operands, count=1, **attributes):
        """The names of its outputs. An operand is a Value, None, or the data of a constant."""
        values = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        for value in filter(None, values):
            value.is_read = True
        names = [next(self.names) for _ in range(count)]
        inputs = [value.name if value else "" for value in values]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names

    def apply(self, op, operands, shape=(), largest=LARGEST, type=FLOAT, **attributes):
        value = Value(self.node(op, operands, **attributes)[0], shape, largest, type)
        if largest > LARGEST and type == FLOAT:
            return self.apply("Mod", [value, np.float32(23)], shape, 22, fmod=1)
        return value

    def copy(self, x):
        return self.apply("Identity", [x], x.shape, x.largest, x.type)

    def cast(self, x, type):
        return self.apply("Cast", [x], x.shape, x.largest, type, to=type)

    def as_list(self, integer):
        return self.apply("Unsqueeze", [integer, [0]], fixed(1), integer.largest, INT)

    def extent(self, x, axis):
        shape = self.apply("Shape", [x], type=INT)
        return self.apply("Gather", [shape, axis], (), x.shape[axis].most, INT)

    def flatten(self, x):
        least = math.prod(dim.least for dim in x.shape) if x.shape is not None else 0
        return self.apply("Reshape", [x, [-1]], (self.dim(least, x.most_elements),), x.largest)

    def head(self, x, most):
        """The first elements of any tensor, as a list."""
        flat = self.flatten(x)
        dim = self.dim(min(flat.shape[0].least, most), min(flat.shape[0].most, most))
        return self.apply("Slice", [flat, [0], [most]], (dim,), x.largest)

    def digest(self, x):
        """A scalar that depends on each element, and often on their order."""
        if x.shape == ():
            return x
        flat, count = self.flatten(x), x.most_elements
        if self.chance(0.4):
            flat = self.apply("CumSum", [flat, 0], flat.shape, x.largest * count)
        return self.apply("ReduceSum", [flat], (), flat.largest * count, keepdims=0)

    def mix(self, x, other):
        """A tensor of the shape of `x` that depends on `other` too."""
        if other.shape is None or other.shape != x.shape:
            other = self.digest(other)
        op = self.random.choice(["Add", "Sub"])
        return self.apply(op, [x, other], x.shape, x.largest + other.largest)

    def integer(self, most):
        """From 0 to `most`: a constant, or from a size, from data or from an iteration's number."""
        source = self.random.choice(["constant", "size", "data", "integer", "integer"])
        if source == "constant":
            return self.constant(self.random.randint(0, most))
        if source == "integer" and self.integers:
            value = self.random.choice(self.integers[-3:])
        elif source == "size":
            value = self.extent(*self.pick_axis())
        else:
            total = self.digest(self.pick())
            value = self.cast(self.apply("Abs", [total], (), total.largest), INT)
        if value.largest <= most:
            return value
        op, operand = self.random.choice([("Min", most), ("Mod", most + 1), ("Mod", most + 1)])
        return self.apply(op, [value, operand], (), most, INT)

    def condition(self):
        if self.conditions and self.chance(0.2):
            return self.random.choice(self.conditions)
        if self.chance(0.1):
            return self.constant(self.chance(0.5))
        if self.chance(0.4):
            operands = [self.digest(self.pick()), np.float32(self.random.randint(-2, 2))]
        else:
            operands = [self.integer(3), self.random.randint(1, 2)]
        op = self.random.choice(["Less", "GreaterOrEqual", "Greater"])
        self.conditions.append(self.apply(op, operands, type=BOOL))
        return self.conditions[-1]

    def unread(self):
        return [x for x in self.tensors if not x.is_read and x not in self.captured + self.inputs]

    def body(self, results, declared=()):
        """A subgraph. Results among `declared` state their shapes, and others may."""
        outputs = []
        for value in results:
            with_shape = value in declared or self.chance(0.3)
            # ONNX Runtime wants each result to be the body's own, and to be listed once.
            if value in self.captured or value.name in [each.name for each in outputs]:
                value = self.copy(value)
            outputs.append(value.declaration(with_shape))
        inputs = [value.declaration(True) for value in self.inputs]
        return helper.make_graph(self.nodes, "body", inputs, outputs, self.constants)
