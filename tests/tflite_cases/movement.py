"""Operators that move elements."""

import numpy as np

from tflite_helpers import TYPES

from .draw import ANY, INDEX, makes

MAKERS = {}


def moving(*names, ranks=(1, 4)):
    """For a maker that gives the other inputs, and any options, of an operator on one tensor."""

    def enter(operands):
        @makes(MAKERS, *names)
        def maker(draw, name):
            x = draw.tensor(draw.pick(ANY), draw.shape(*ranks))
            others, *options = operands(draw, name, x, list(x.values.shape))
            return [x, *others], [draw.result_like(x)], *(options or (None, {}))

    return enter


def refill(draw, x, shape):
    x.values = draw.random.choice(draw.like(x, [50]).values, shape)


@moving("RESHAPE")
def reshape(draw, name, x, shape):
    target = [*draw.random.permutation(shape), 1][: len(shape) + draw.number(0, 1)]
    if draw.chance():
        target[draw.axis(len(target))] = -1
    return [draw.operand(target)] if draw.chance(0.7) else [], "Reshape", {"newShape": target}


@moving("SQUEEZE")
def squeeze(draw, name, x, shape):
    axes = [
        axis - draw.pick((0, len(shape)))
        for axis, n in enumerate(shape)
        if n == 1 and draw.chance()
    ]
    return [], "Squeeze", {"squeezeDims": axes}


@moving("EXPAND_DIMS", ranks=(0, 4))
def expand(draw, name, x, shape):
    return (
        [
            draw.operand(
                np.reshape(draw.axis(len(shape) + 1), draw.pick(((), (1,)))), draw.pick(INDEX)
            )
        ],
    )


@moving("TRANSPOSE", ranks=(1, 6))
def transpose(draw, name, x, shape):
    return ([draw.operand(draw.random.permutation(len(shape)) - draw.pick((0, 0, len(shape))))],)


@moving("TILE BROADCAST_TO", ranks=(1, 3))
def grow(draw, name, x, shape):
    factors = [draw.number(1, 3) for _ in shape]
    wider = [draw.number(1, 2), *(f if n == 1 else n for f, n in zip(factors, shape, strict=True))]
    return ([draw.operand(factors if name == "TILE" else wider, draw.pick(INDEX))],)


@moving("REVERSE_V2")
def reverse(draw, name, x, shape):
    first = draw.number(0, len(shape) - 1)
    return (
        [
            draw.operand(
                np.arange(first, draw.number(first + 1, len(shape))) - draw.pick((0, len(shape)))
            )
        ],
    )


@moving("ZEROS_LIKE")
def zeros(draw, name, x, shape):
    return ([],)


@moving("PAD PADV2 MIRROR_PAD")
def pad(draw, name, x, shape):
    mode = draw.number(0, 1)
    most = [n - 1 + mode if name == "MIRROR_PAD" else 2 for n in shape]
    margins = draw.operand([[draw.number(0, n), draw.number(0, n)] for n in most], draw.pick(INDEX))
    if name == "MIRROR_PAD":
        return [margins], "MirrorPad", {"mode": mode}
    return ([margins, draw.like(x, draw.pick(((), (1,))))] if name == "PADV2" else [margins],)


@moving("SLICE", ranks=(1, 5))
def take_box(draw, name, x, shape):
    starts, kind = [draw.number(0, n - 1) for n in shape], draw.pick(INDEX)
    sizes = [
        -1 if draw.chance(0.3) else draw.number(1, n - start)
        for n, start in zip(shape, starts, strict=True)
    ]
    return ([draw.operand(starts, kind), draw.operand(sizes, kind)],)


@moving("DYNAMIC_UPDATE_SLICE")
def update_box(draw, name, x, shape):
    update = draw.like(x, [draw.number(1, n) for n in shape])
    return ([update, draw.operand([draw.number(-1, n) for n in shape], draw.pick(INDEX))],)


@moving("STRIDED_SLICE")
def take_ranges(draw, name, x, shape):
    count = draw.number(1, len(shape))
    masks = {
        f"{mask}Mask": draw.number(0, 2**count - 1) * draw.chance(0.4)
        for mask in ("begin", "end", "shrinkAxis", "newAxis")
    }
    masks["ellipsisMask"] = 2 ** draw.number(0, count - 1) * draw.chance(0.2)
    for other in ("shrinkAxisMask", "newAxisMask"):
        masks[other] &= ~masks["ellipsisMask"]
    masks["shrinkAxisMask"] &= ~masks["newAxisMask"]
    shrinks = [masks["shrinkAxisMask"] >> i & 1 for i in range(count)]
    starts = [draw.axis(min(shape)) if one else draw.number(-6, 3) for one in shrinks]
    ends = [draw.number(-2, 6) for _ in shrinks]
    steps = [1 if one else draw.pick((1, 1, 2, -1, -2)) for one in shrinks]
    if draw.chance(0.15):
        # LiteRT does not clamp an offset to the axis, and leaves a part of its result unwritten.
        starts = [draw.number(0, n - 1) for n in shape]
        ends = [draw.number(1, n - start) for n, start in zip(shape, starts, strict=True)]
        steps, masks = [draw.number(1, 2) for _ in shape], {"offset": True}
    return list(map(draw.operand, (starts, ends, steps))), "StridedSlice", masks


@moving("GATHER")
def gather(draw, name, x, shape):
    axis = draw.number(0, len(shape) - 1)
    shared = draw.number(0, axis)
    indices = draw.random.integers(0, shape[axis], shape[:shared] + draw.shape(0, 2))
    fields = {
        "axis": axis - draw.pick((0, len(shape))),
        "batchDims": shared - draw.pick((0, 0, indices.ndim)) * (shared < indices.ndim),
    }
    return [draw.operand(indices, draw.pick((*INDEX, "int16")))], "Gather", fields


@moving("GATHER_ND")
def gather_points(draw, name, x, shape):
    depth = draw.number(1, len(shape))
    return (
        [
            draw.operand(
                draw.random.integers(0, shape[:depth], [*draw.shape(0, 2), depth]), draw.pick(INDEX)
            )
        ],
    )


@moving("SPACE_TO_DEPTH DEPTH_TO_SPACE", ranks=(4, 4))
def blocks(draw, name, x, shape):
    block = draw.number(1, 3)
    refill(
        draw,
        x,
        np.multiply(
            shape, (1, block, block, 1) if name == "SPACE_TO_DEPTH" else (1, 1, 1, block**2)
        ),
    )
    return [], name.title().replace("_", ""), {"blockSize": block}


@moving("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", ranks=(3, 4))
def batches(draw, name, x, shape):
    block = [draw.number(1, 3) for _ in shape[2:]]
    before = [draw.number(0, n - 1) for n in block]
    if name == "SPACE_TO_BATCH_ND":
        after = -np.add(shape[1:-1], before) % block
    else:
        after = [draw.number(0, n - 1 - b) for n, b in zip(block, before, strict=True)]
        refill(draw, x, [shape[0] * np.prod(block), *shape[1:]])
    return ([draw.operand(block), draw.operand(np.transpose([before, after]))],)


@moving("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", ranks=(4, 4))
def resize(draw, name, x, shape):
    refill(draw, x, [shape[0], draw.number(1, 30), *shape[2:]])
    fields = {"alignCorners": draw.chance(0.4), "halfPixelCenters": draw.chance(0.4)}
    return (
        [draw.operand([draw.number(1, 30), draw.number(1, 9)])],
        name.title().replace("_", ""),
        fields,
    )


@moving("CONCATENATION PACK")
def join(draw, name, x, shape):
    axis = draw.axis(len(shape) + (name == "PACK"))
    others = []
    for _ in range(draw.number(0, 3)):
        if name != "PACK":
            shape[axis] = draw.number(0, 3)
        others.append(draw.like(x, shape))
    return (
        others,
        name.title(),
        {"axis": axis} | ({"valuesCount": len(others) + 1} if name == "PACK" else {}),
    )


@makes(MAKERS, "SPLIT SPLIT_V UNPACK")
def part(draw, name):
    shape = draw.shape()
    axis, count = draw.axis(len(shape)), draw.number(1, 3)
    sizes = [draw.number(0, 3) for _ in range(count)]
    shape[axis] = {"SPLIT": count * 2, "SPLIT_V": sum(sizes), "UNPACK": count}[name]
    x = draw.tensor(draw.pick(ANY), shape)
    parts = [draw.result_like(x) for _ in range(count)]
    if name == "UNPACK":
        return [x], parts, "Unpack", {"num": count, "axis": axis}
    if name == "SPLIT":
        return [draw.operand(axis), x], parts, "Split", {"numSplits": count}
    if draw.chance():
        sizes[draw.axis(count)] = -1
    return (
        [x, draw.operand(sizes, draw.pick(INDEX)), draw.operand(axis)],
        parts,
        "SplitV",
        {"numSplits": count},
    )


@makes(MAKERS, "SELECT SELECT_V2")
def select(draw, name):
    shape = draw.shape()
    x = draw.tensor(draw.pick(ANY), shape)
    shapes = (
        (draw.pick((shape, shape[:1], ())), shape)
        if name == "SELECT"
        else (draw.narrower(shape), draw.narrower(shape))
    )
    y = draw.result_like(x)
    # Of single elements, LiteRT keeps the declared shape.
    y.values = np.zeros_like(x.values)
    return [draw.tensor("bool", shapes[0]), x, draw.like(x, shapes[1])], [y], None, {}


@makes(MAKERS, "FILL")
def fill(draw, name):
    value = draw.tensor(draw.pick(ANY), ())
    return (
        [draw.operand(draw.shape(), draw.pick(INDEX)), value],
        [draw.result_like(value)],
        None,
        {},
    )


@makes(MAKERS, "ONE_HOT")
def one_hot(draw, name):
    shape, on = draw.shape(0, 3), draw.tensor(draw.pick(ANY), ())
    inputs = [
        draw.operand(draw.random.integers(-2, 6, shape), draw.pick(INDEX)),
        draw.operand(draw.number(1, 5)),
        on,
        draw.like(on),
    ]
    return inputs, [draw.result_like(on)], "OneHot", {"axis": draw.number(-1, len(shape))}


@makes(MAKERS, "SHAPE WHERE")
def describe(draw, name):
    kind = "int64" if name == "WHERE" else draw.pick(INDEX)
    options = ("Shape", {"outType": TYPES[kind]}) if name == "SHAPE" else (None, {})
    return [draw.tensor(draw.pick(ANY), draw.shape(), -1, 1)], [draw.output(kind)], *options


@makes(MAKERS, "EMBEDDING_LOOKUP")
def look_up(draw, name):
    table = draw.tensor(draw.pick(ANY), draw.shape(2))
    y = draw.output("float32") if table.scale and draw.chance() else draw.result_like(table)
    return [draw.operand(draw.random.integers(0, len(table.values), 3)), table], [y], None, {}
