from collections.abc import Iterable
from dataclasses import dataclass

from ._arrays import Inputs, to_arrays
from ._model import Model


@dataclass(frozen=True)
class ChannelError:
    """The error in one channel of a last layer's result, against that channel's own spread."""

    tensor: str
    channel: int
    error: float


@dataclass(frozen=True)
class QuantisedLayer:
    name: str
    error: float
    """Of the model, if this layer alone is quantised."""
    stays_float: bool
    worst_channel: ChannelError
    """If this layer alone is quantised."""


@dataclass(frozen=True)
class Quantised:
    model: Model
    error: float
    """Against the float model, in the results of its last layers, on the samples."""
    layers: list[QuantisedLayer]
    """The worst first."""
    worst_channel: ChannelError


def quantise(
    model: Model, samples: Iterable[Inputs], *, wanted_error: float = 0.02, device: str | int = ""
) -> Quantised:
    """Makes the layers 8-bit. Each sample is what Session.run takes, in a stream's order.

    The worst layers stay in float, until the error is expected to be below `wanted_error`. So
    does any layer that would lose a channel.
    """
    dtypes = {each.name: each.dtype for each in model.inputs}
    arrays = [to_arrays(sample, dtypes) for sample in samples]
    native, error, layers, worst = model._native.quantise(arrays, wanted_error, str(device))
    described = [QuantisedLayer(*layer[:3], ChannelError(*layer[3])) for layer in layers]
    return Quantised(Model(native), error, described, ChannelError(*worst))
