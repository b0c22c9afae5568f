"""Makers of an If, a Loop and a Scan. Each gives a list of tensors."""

import math
from dataclasses import dataclass

import numpy as np

from .operators import operator, with_dim
from .scope import BOOL, FLOAT, INT, LARGEST, MOST_ELEMENTS, Scope, Value

DEEPEST = 3


def fill(scope, steps):
    """Adds some operators and bodies, with fewer bodies in a deeper scope."""
    for _ in range(steps):
        if scope.depth < DEEPEST and scope.chance(0.45 / (1 + 1.5 * scope.depth)):
            scope.tensors += any_body(scope)
        elif value := operator(scope):
            scope.tensors.append(value)


def any_body(scope):
    return scope.random.choice([branch, branch, guarded_row, loop, loop, loop, scan])(scope)


def with_unread(scope, x):
    """Mixes in what the scope has computed and not read, which would otherwise go untested."""
    for other in scope.unread():
        if other is not x:
            x = scope.mix(x, other)
    return x


def joined(scope, name, a, b):
    """The value that is one of these two."""
    shape = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple(map(scope.either, a.shape, b.shape))
        if math.prod(dim.most for dim in shape) > MOST_ELEMENTS:
            shape = None
    return Value(name, shape, max(a.largest, b.largest), a.type)


def branch(scope):
    condition = scope.condition()
    # A result has the shape of this outer tensor in both branches, or for None any in each.
    models = [
        scope.pick() if scope.chance(0.4) else None for _ in range(scope.random.randint(1, 2))
    ]
    gives_integer = scope.chance(0.2)
    bodies, results = [], []
    for _ in range(2):
        inner = Scope(scope.random, scope)
        fill(inner, inner.random.randint(0, 3))
        own = [inner.mix(model, inner.pick()) if model else inner.pick() for model in models]
        if inner.chance(0.15):
            own[-1] = inner.random_constant(*[2, 3][: inner.random.randint(0, 2)])
        own[0] = with_unread(inner, own[0])
        results.append(own + [inner.integer(4)] * gives_integer)
        bodies.append(inner.body(results[-1]))
    names = scope.node(
        "If", [condition], len(results[0]), then_branch=bodies[0], else_branch=bodies[1]
    )
    values = [joined(scope, *each) for each in zip(names, *results, strict=True)]
    if gives_integer:
        scope.integers.append(values.pop())
    return values


def guarded_row(scope):
    """An If whose first branch would be an error at the sizes that take the second."""
    x, axis = scope.pick_axis()
    row = scope.random.randint(0, 3)
    has_row = scope.apply("Greater", [scope.extent(x, axis), row], type=BOOL)
    yes, no = Scope(scope.random, scope), Scope(scope.random, scope)
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    taken, other = yes.apply("Gather", [x, row], shape, x.largest, axis=axis), no.pick()
    (name,) = scope.node(
        "If", [has_row], then_branch=yes.body([taken]), else_branch=no.body([other])
    )
    return [joined(scope, name, taken, other)]


@dataclass
class State:
    kind: str
    first: Value
    inside: Value | None = None
    last_shape: tuple = ()


def first_states(scope, kinds):
    states = []
    for kind in scope.random.choices(kinds, k=scope.random.randint(1, 2)):
        x = scope.pick(lambda value: value.shape is not None) or scope.random_constant(2)
        if kind in ("swap", "rotate"):
            others = [scope.mix(x, scope.pick()) for _ in range(1 if kind == "swap" else 2)]
            states += [State(kind, each) for each in (x, *others)]
        elif kind == "swap_lists":
            states += [State(kind, scope.head(each, 6)) for each in (x, scope.pick())]
        elif kind == "grow":
            small = scope.pick(lambda value: value.shape and value.most_elements <= 24)
            states.append(State(kind, small or scope.head(x, 4)))
        elif kind in ("shrink", "replace"):
            states.append(State(kind, scope.head(x, 12)))
        else:
            states.append(State(kind, x))
    return states


def add_state_inputs(scope, inner, states, iterations, keep):
    for state in states:
        shape = state.last_shape = state.first.shape
        if state.kind in ("grow", "shrink", "replace", "swap_lists"):
            grown = max(shape[0].most, 1) * (iterations + 1)
            most = grown if state.kind == "grow" else 12
            shape = with_dim(shape, 0, inner.dim(0, most))
            state.last_shape = with_dim(shape, 0, scope.dim(0, most))
        state.inside = inner.input(shape, keep=keep)
    inner.tensors += [state.inside for state in states]


def next_states(inner, states):
    results = []
    while len(results) < len(states):
        state = states[len(results)]
        x = state.inside
        if state.kind in ("swap", "swap_lists", "rotate"):
            group = states[len(results) :][: 3 if state.kind == "rotate" else 2]
            results += [each.inside for each in group[1:]]
            results.append(x if inner.chance(0.6) else inner.mix(x, inner.pick()))
        elif state.kind == "grow":
            piece = inner.mix(state.first, inner.pick())
            shape = with_dim(x.shape, 0, inner.dim(0, x.shape[0].most))
            results.append(inner.apply("Concat", [x, piece], shape, axis=0))
        elif state.kind == "shrink":
            results.append(inner.apply("Slice", [x, [1], [99]], (inner.dim(0, 12),)))
        elif state.kind == "replace":
            results.append(inner.head(inner.pick(), 12))
        elif state.kind == "reset":
            results.append(state.first)
        else:
            results.append(x if state.kind == "keep" else inner.mix(x, inner.pick()))
    return results


def pick_collected(inner, iterations):
    """Up to two tensors whose shapes are the same in each iteration."""

    def fits(value):
        if value.shape is None or value.most_elements * iterations > MOST_ELEMENTS:
            return False
        is_steady = all(dim.is_fixed or dim.depth < inner.depth for dim in value.shape)
        return is_steady and len(value.shape) < 4

    count = inner.random.randint(0, 2)
    return [inner.pick(fits) or inner.digest(inner.pick()) for _ in range(count)]


def loop(scope):
    # Constant counts fall on both sides of any limit to unrolling.
    most = scope.random.choice([17, 40, 130]) if scope.depth == 0 and scope.chance(0.1) else 4
    kinds = ["update", "update", "swap", "rotate", "swap_lists", "shrink", "replace", "keep"]
    states = first_states(scope, kinds + ["reset"] + ["grow", "grow"] * (most == 4))
    rows = scope.pick(lambda x: x.shape and x.shape[0].most <= most) if scope.chance(0.25) else None
    if rows:
        count = scope.extent(rows, 0)
    elif most > 4 and scope.chance(0.5):
        count = scope.constant(most)
    else:
        count = scope.integer(most) if scope.chance(0.8) else None
    start = scope.random.choice([None, scope.constant(True), scope.condition()])

    inner = Scope(scope.random, scope)
    keep = [rows, *(state.first for state in states)]
    iteration = inner.input((), most - 1, INT, keep)
    going = inner.input((), 1, BOOL, keep)
    add_state_inputs(scope, inner, states, most, keep)
    inner.integers.append(iteration)
    if rows:
        inner.tensors.append(inner.apply("Gather", [rows, iteration], rows.shape[1:], rows.largest))
    fill(inner, inner.random.randint(0, 3))

    go_on = inner.condition() if inner.chance(0.35) else going
    if count is None:
        has_more = inner.apply("Less", [iteration, inner.integer(most - 1)], type=BOOL)
        go_on = inner.apply("And", [go_on, has_more], type=BOOL)
    results = next_states(inner, states)
    collected = pick_collected(inner, most)
    if inner.unread():
        results[0] = with_unread(inner, results[0])
    declared = [x for x in collected if all(dim.is_fixed for dim in x.shape) and inner.chance(0.7)]
    body = inner.body([go_on, *results, *collected], declared)
    operands = [count, start, *(state.first for state in states)]
    names = scope.node("Loop", operands, len(states) + len(collected), body=body)

    values = [Value(name, state.last_shape) for name, state in zip(names, states, strict=False)]
    iterations = scope.dim(0, most)
    for name, each in zip(names[len(states) :], collected, strict=True):
        stacked = Value(name, (iterations, *each.shape), each.largest)
        values.append(stacked if each in declared else without_guessed_extents(scope, stacked))
    return values


def without_guessed_extents(scope, stacked):
    """After no iterations, ONNX Runtime gives 0 for each extent that its inference did not find.

    Ocellus gives the body's true shape. They agree on the number of rows and on the elements, so
    only those go on; or the whole, from an If, when there are rows.
    """
    if scope.chance(0.5):
        return scope.mix(scope.flatten(stacked), scope.cast(scope.extent(stacked, 0), FLOAT))
    has_rows = scope.apply("Greater", [scope.extent(stacked, 0), 0], type=BOOL)
    yes, no = Scope(scope.random, scope), Scope(scope.random, scope)
    branches = {
        "then_branch": yes.body([yes.copy(Value(stacked.name, None))]),
        "else_branch": no.body([no.constant(np.zeros(0, "f4"))]),
    }
    return scope.apply("If", [has_rows], None, stacked.largest, **branches)


def scan(scope):
    def is_never_empty(x):
        return x.shape is not None and all(dim.least > 0 for dim in x.shape)

    # ONNX Runtime's Scan takes no empty sequence, and cannot transpose an empty result.
    x = scope.pick(lambda x: x.shape and is_never_empty(x) and x.most_elements < 60)
    x = x or scope.random_constant(3, 2)
    axis = scope.random.randrange(len(x.shape))
    length = x.shape[axis]
    sequences = [x] + [scope.mix(x, scope.pick())] * scope.chance(0.3)
    states = first_states(scope, ["update", "update", "swap", "rotate", "keep", "reset"])

    inner = Scope(scope.random, scope)
    keep = [state.first for state in states]
    add_state_inputs(scope, inner, states, length.most, keep)
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    inner.tensors += [inner.input(shape, LARGEST, keep=keep) for _ in sequences]
    fill(inner, inner.random.randint(0, 3))
    results = next_states(inner, states)
    collected = pick_collected(inner, length.most)
    results[0] = with_unread(inner, results[0])
    # Its Scan also needs a node to write each result, and each result's rank.
    results = [inner.copy(each) for each in results + collected]

    def directions(values):
        return [scope.random.randint(0, 1) for _ in values]

    axes = [scope.random.randint(0, len(each.shape)) * is_never_empty(each) for each in collected]
    attributes = {
        "num_scan_inputs": len(sequences),
        "scan_input_axes": [axis] * len(sequences),
        "scan_input_directions": directions(sequences),
    }
    if collected:
        attributes |= {"scan_output_axes": axes, "scan_output_directions": directions(collected)}
    operands = [state.first for state in states] + sequences
    names = scope.node(
        "Scan", operands, len(results), body=inner.body(results, results), **attributes
    )
    shapes = [state.last_shape for state in states]
    for each, at in zip(collected, axes, strict=True):
        shapes.append((*each.shape[:at], length, *each.shape[at:]))
    return [Value(name, shape) for name, shape in zip(names, shapes, strict=True)]
