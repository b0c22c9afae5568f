"""Makers of a few nodes without bodies. Each is valid at every size, and gives a tensor or None."""

import numpy as np

from .scope import BOOL, FLOAT, INT, MOST_ELEMENTS, Value, fixed


def with_dim(shape, axis, dim):
    return (*shape[:axis], dim, *shape[axis + 1 :])


def unary(scope):
    x = scope.pick()
    op = scope.random.choice(["Neg", "Abs", "Relu", "Sign", "Identity"])
    return scope.apply(op, [x], x.shape, x.largest)


def binary(scope):
    x = scope.pick()

    def broadcasts(y):
        if y.shape is None or x.shape is None:
            return y.shape == ()
        return y.shape == x.shape[len(x.shape) - len(y.shape) :] and len(y.shape) <= len(x.shape)

    y = scope.pick(broadcasts) or scope.random_constant()
    op = scope.random.choice(["Add", "Sub", "Mul", "Max", "Min"])
    largest = x.largest * y.largest if op == "Mul" else x.largest + y.largest
    return scope.apply(op, [x, y], x.shape, largest)


def integer_as_data(scope):
    return scope.mix(scope.pick(), scope.cast(scope.integer(9), FLOAT))


def shape_as_data(scope):
    x = scope.pick()
    rank = scope.dim(0, 5) if x.shape is None else fixed(len(x.shape))[0]
    return scope.cast(scope.apply("Shape", [x], (rank,), MOST_ELEMENTS, INT), FLOAT)


def transpose(scope):
    x, _ = scope.pick_axis()
    order = scope.random.sample(range(len(x.shape)), len(x.shape))
    return scope.apply("Transpose", [x], tuple(x.shape[i] for i in order), x.largest, perm=order)


def sum_axis(scope):
    x, axis = scope.pick_axis()
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    return scope.apply("ReduceSum", [x, [axis]], shape, x.largest * x.shape[axis].most, keepdims=0)


def product(scope):
    x = scope.pick(lambda x: x.shape and x.shape[-1].is_fixed and 0 < x.shape[-1].most < 9)
    if x and len(x.shape) > 1:
        depth, columns = x.shape[-1].most, scope.random.randint(1, x.shape[-1].most)
        shape = x.shape[:-1] + fixed(columns)
        weights = scope.random_constant(depth, columns)
        return scope.apply("MatMul", [x, weights], shape, 4 * depth * x.largest)


def concat(scope):
    x, axis = scope.pick_axis()

    def joins(y):
        has_rank = y.shape and len(y.shape) == len(x.shape)
        return has_rank and with_dim(y.shape, axis, x.shape[axis]) == x.shape

    y = scope.pick(joins) or x
    if x.most_elements + y.most_elements <= MOST_ELEMENTS:
        a, b = x.shape[axis], y.shape[axis]
        shape = with_dim(x.shape, axis, scope.dim(a.least + b.least, a.most + b.most))
        return scope.apply("Concat", [x, y], shape, max(x.largest, y.largest), axis=axis)


def slice_at_integer(scope):
    x, axis = scope.pick_axis()
    bound = scope.as_list(scope.integer(5))
    start, end = scope.random.choice([([0], bound), (bound, [99]), ([1], bound), ([-2], [99])])
    shape = with_dim(x.shape, axis, scope.dim(0, x.shape[axis].most))
    return scope.apply("Slice", [x, start, end, [axis]], shape, x.largest)


def positive(scope, x):
    return scope.apply("Greater", [x, np.float32(0)], x.shape, type=BOOL)


def non_zero(scope):
    x, _ = scope.pick_axis()
    if x.most_elements * len(x.shape) > MOST_ELEMENTS:
        return None
    count = scope.dim(0, x.most_elements)
    operand = positive(scope, x) if scope.chance(0.5) else x
    places = scope.apply("NonZero", [operand], (*fixed(len(x.shape)), count), count.most, INT)
    if scope.chance(0.5):
        return scope.cast(places, FLOAT)
    return scope.apply("GatherND", [x, scope.apply("Transpose", [places])], (count,), x.largest)


def compress(scope):
    x, axis = scope.pick_axis()
    others = [i for i in range(len(x.shape)) if i != axis]
    sums = scope.apply("ReduceSum", [x, others], keepdims=0) if others else x
    shape = with_dim(x.shape, axis, scope.dim(0, x.shape[axis].most))
    return scope.apply("Compress", [x, positive(scope, sums)], shape, x.largest, axis=axis)


def top_k(scope):
    x, axis = scope.pick_axis()
    k = scope.apply("Min", [scope.integer(4), scope.extent(x, axis)], type=INT)
    shape = with_dim(x.shape, axis, scope.dim(0, min(4, x.shape[axis].most)))
    attributes = {"axis": axis, "largest": scope.random.randint(0, 1)}
    values, places = scope.node("TopK", [x, scope.as_list(k)], 2, **attributes)
    if scope.chance(0.5):
        return Value(values, shape, x.largest)
    return scope.cast(Value(places, shape, x.shape[axis].most, INT), FLOAT)


def count_up(scope):
    start, step = scope.random.randint(0, 1), scope.random.randint(1, 2)
    numbers = scope.apply("Range", [start, scope.integer(6), step], (scope.dim(0, 6),), 6, INT)
    return scope.cast(numbers, FLOAT)


def expand(scope):
    x = scope.pick(lambda x: x.shape is not None and len(x.shape) < 3 and x.most_elements < 100)
    if x:
        rows = scope.as_list(scope.integer(3))
        shape = scope.apply("Concat", [rows, scope.apply("Shape", [x])], axis=0)
        return scope.apply("Expand", [x, shape], (scope.dim(0, 3), *x.shape), x.largest)


def suppress(scope):
    """Squares of side 4 on a diagonal, whose overlaps of 1, 9/23 and 1/7 are far from 0.25."""
    x = scope.head(scope.pick(), 8)
    corners = scope.apply(
        "Add", [scope.apply("Reshape", [x, [1, -1, 1]]), np.float32([0, 0, 4, 4])]
    )
    scores = scope.apply("Reshape", [scope.apply("Abs", [x]), [1, 1, -1]])
    limit = scope.as_list(scope.integer(4)) if scope.chance(0.5) else [5]
    operands = [corners, scores, limit, np.float32([0.25]), np.float32([0.5])]
    kept = scope.apply("NonMaxSuppression", operands, (scope.dim(0, 5), *fixed(3)), 8, INT)
    return scope.cast(kept, FLOAT)


MAKERS = [unary, binary, binary, integer_as_data, shape_as_data, transpose, sum_axis, product]
MAKERS += [concat, slice_at_integer, slice_at_integer, non_zero, compress, top_k, count_up, expand]
MAKERS += [suppress]


def operator(scope):
    """Draws a maker, or repeats an earlier node of this scope or an outer one, as it was."""
    if scope.repeatable and scope.chance(0.12):
        node, value = scope.random.choice(scope.repeatable)
        again = type(node)()
        again.CopyFrom(node)
        again.output[:] = [next(scope.names) for _ in node.output]
        scope.nodes.append(again)
        return Value(again.output[0], value.shape, value.largest)
    value = scope.random.choice(MAKERS)(scope)
    if value:
        scope.repeatable.append((scope.nodes[-1], value))
    return value
