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
class BoxChanges:
    """A detector's boxes against those of the float detector, over all samples."""

    kept: int
    lost: int
    added: int
    marginal: int
    """Those of the lost and the added whose score is within 0.1 of the threshold."""
    overlap: float
    """The mean intersection over union of those kept."""
    score_change: float
    """The mean of how far their scores have moved, up or down."""


@dataclass(frozen=True)
class Quantised:
    model: Model
    error: float
    """Against the float model, in the results of its last layers, on the samples."""
    layers: list[QuantisedLayer]
    """The worst first."""
    worst_channel: ChannelError
    boxes: BoxChanges | None = None
    """Of a detector. This says what it has lost, and `error` does not."""


def quantise(
    model: Model, samples: Iterable[Inputs], *, wanted_error: float = 0.02, device: str | int = ""
) -> Quantised:
    """Makes the layers 8-bit. Each sample is what Session.run takes, in a stream's order.

    The worst layers stay in float, until the error is expected to be below `wanted_error`. So
    does any layer that would lose a channel.
    """
    dtypes = {each.name: each.dtype for each in model.inputs}
    arrays = [to_arrays(sample, dtypes) for sample in samples]
    native, error, layers, worst, boxes = model._native.quantise(arrays, wanted_error, str(device))
    described = [QuantisedLayer(*layer[:3], ChannelError(*layer[3])) for layer in layers]
    changes = BoxChanges(*boxes) if boxes else None
    return Quantised(Model(native), error, described, ChannelError(*worst), changes)
