from collections.abc import Iterable
from dataclasses import dataclass

from ._model import Model
from ._session import Inputs, to_arrays


@dataclass(frozen=True)
class QuantisedLayer:
    name: str
    error: float
    """Of the model, if this layer alone is quantised."""
    stays_float: bool


@dataclass(frozen=True)
class Quantised:
    model: Model
    error: float
    """Against the float model, in the results of its last layers, on the samples."""
    layers: list[QuantisedLayer]
    """The worst first."""


def quantise(
    model: Model, samples: Iterable[Inputs], *, wanted_error: float = 0.02, device: str | int = ""
) -> Quantised:
    """Makes the layers 8-bit. Each sample is what Session.run takes.

    The worst layers stay in float, until the error is expected to be below `wanted_error`.
    """
    dtypes = {each.name: each.dtype for each in model.inputs}
    arrays = [to_arrays(sample, dtypes) for sample in samples]
    native, error, layers = model._native.quantise(arrays, wanted_error, str(device))
    return Quantised(Model(native), error, [QuantisedLayer(*layer) for layer in layers])
