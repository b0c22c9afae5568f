"""Random tensors and choices."""

import numpy as np

from tflite_helpers import Tensor

QUANTISED = ("q-int8", "q-uint8", "q-int16")
REAL = ("float32", "float32", *QUANTISED)
WHOLE = ("int8", "uint8", "int16", "int32", "int64", "uint32")
NUMBERS = (*REAL, *REAL, *WHOLE)
ANY = (*NUMBERS, "bool", "float16")
INDEX = ("int32", "int32", "int64")


def dtype_of(kind):
    return np.dtype(kind.removeprefix("q-"))


def makes(table, *names):
    """Enters a function that gives the inputs, the outputs, the options' name and their fields."""

    def enter(maker):
        table.update(dict.fromkeys(" ".join(names).split(), maker))
        return maker

    return enter


class Draw:
    """A kind is the name of a type, with "q-" in front if it is quantised."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def number(self, least, most):
        return int(self.random.integers(least, most + 1))

    def chance(self, share=0.5):
        return bool(self.random.random() < share)

    def pick(self, choices):
        return choices[self.number(0, len(choices) - 1)]

    def shape(self, least_rank=1, most_rank=4):
        return [self.number(1, 5) for _ in range(self.number(least_rank, most_rank))]

    def narrower(self, shape):
        """One that broadcasts to `shape`."""
        if self.chance():
            return list(shape)
        return [1 if self.chance(0.3) else n for n in shape[self.number(0, len(shape)) :]]

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def activation(self):
        return {"fusedActivationFunction": 4 if self.chance(0.03) else self.pick((0, 0, 1, 2, 3))}

    def steps(self, kind, reach):
        """A scale and a zero point with which the type spans about -`reach` to `reach`."""
        if kind not in QUANTISED:
            return {}
        limits = np.iinfo(dtype_of(kind))
        scale = float(
            np.float32(self.random.uniform(1, 3) * reach / (limits.max - limits.min + 1) * 1.5)
        )
        middle = 128 if kind == "q-uint8" else 0
        return {
            "scale": (scale,),
            "zero_point": 0 if kind == "q-int16" else middle + self.number(-20, 20),
        }

    def tensor(self, kind, shape, low=-4, high=4, is_constant=None, **steps):
        """With real values between `low` and `high`. One in five is a constant."""
        dtype, real = dtype_of(kind), self.random.uniform(low, high, shape)
        steps = steps or self.steps(kind, max(-low, high))
        if steps:
            real = real / max(steps["scale"]) + steps["zero_point"]
        if dtype.kind in "iu":
            real = np.clip(np.round(real), np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = np.asarray(real > 0 if kind == "bool" else real).astype(dtype)
        return Tensor(values, self.chance(0.2) if is_constant is None else is_constant, **steps)

    def like(self, tensor, shape=()):
        """Of its type, and mostly of its scale."""
        kind = ("q-" if tensor.scale else "") + tensor.values.dtype.name
        steps = (
            {"scale": tensor.scale, "zero_point": tensor.zero_point}
            if tensor.scale and self.chance(0.8)
            else {}
        )
        return self.tensor(kind, shape, **steps)

    def operand(self, values, dtype="int32"):
        """Axes, sizes and the like. One in three is computed."""
        return Tensor(np.array(values, dtype), self.chance(0.67))

    def output(self, kind, reach=4, **steps):
        return Tensor(np.zeros((), dtype_of(kind)), **(steps or self.steps(kind, reach)))

    def result_like(self, tensor):
        own = self.like(tensor)
        own.is_constant = False
        return own
