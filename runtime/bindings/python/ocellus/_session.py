from __future__ import annotations

import atexit
import math
import os
from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import Inputs, check_names, from_native, to_arrays
from ._model import Model
from ._session_options import OptionValue, describe_options, to_native
from ._types import (
    Array,
    DeviceInfo,
    Difference,
    Error,
    KernelInfo,
    Path,
    Plan,
    Profile,
    SessionCounters,
    Timings,
    TuneResult,
    to_info,
)

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ._awaited import RunQueue

# On the main thread, whichever one has imported the package.
atexit.register(_native.watch_for_exit)


def list_devices() -> list[DeviceInfo]:
    """The OpenCL devices of every platform. A position in this list selects that device."""
    return [DeviceInfo(*fields) for fields in _native.list_devices()]


def _by_name(
    names: list[str], outputs: list[tuple[str, list[int], Array] | None]
) -> dict[str, Array]:
    return {
        name: from_native(output)
        for name, output in zip(names, outputs, strict=True)
        if output is not None
    }


class RunQueues(dict[int, "RunQueue"]):
    """A session's, by process: threads do not survive a fork."""

    def __missing__(self, process: int) -> RunQueue:
        # Here, as asyncio is below, since it would slow the package's import.
        from ._awaited import RunQueue

        return self.setdefault(process, RunQueue())


class PendingOutputs:
    """A run that is under way. `await` gives its results too, and may be cancelled and repeated."""

    def __init__(
        self, native: _native.PendingOutputs, names: list[str], inputs: object, queues: RunQueues
    ) -> None:
        self._native = native
        self._inputs = inputs  # Pinned ones are read during the run.
        self._names = names
        self._queues = queues
        self._awaited: Future[dict[str, Array]] | None = None

    def _collect(self) -> dict[str, Array]:
        return _by_name(self._names, self._native.get())

    def get(self) -> dict[str, Array]:
        """Waits for the results. It can be called once."""
        return self._collect() if self._awaited is None else self._awaited.result()

    def __await__(self) -> Generator[Any, None, dict[str, Array]]:
        import asyncio

        if self._awaited is None:
            self._awaited = self._queues[os.getpid()].collect(self._collect)
        return asyncio.wrap_future(self._awaited).__await__()


class Session:
    __doc__ = f"""A model on one device.

    The host answers a run until its kernels are compiled, which happens in the background.
    Calls from several threads take turns, and none holds the GIL.
    These keywords are its options, and None leaves one at its default:
    {describe_options()}
    """

    def __init__(self, model: Model | Path | bytes, **options: OptionValue) -> None:
        self._options = to_native(options)
        if isinstance(model, bytes | bytearray | memoryview):
            model = Model.from_bytes(model)
        self._model = model if isinstance(model, Model) else Model.load(model)
        self._native = _native.Session(self._model._native, self._options)
        self._dtypes = {each.name: each.dtype for each in self._model.inputs}
        self._outputs = [each.name for each in self._model.outputs]
        self._planes = set(self._model._native.frame_planes())
        self._queues = RunQueues()

    def _arrays(self, inputs: Inputs) -> list[tuple[str, str, Array]]:
        arrays = to_arrays(inputs, self._dtypes)
        if not self._planes:
            return arrays
        return [
            (name, kind, array[None] if name in self._planes and array.ndim == 3 else array)
            for name, kind, array in arrays
        ]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a session belongs to one process: pickle its Model, and make another")

    @property
    def model(self) -> Model:
        return self._model

    @property
    def device(self) -> DeviceInfo:
        """The one that answers once it is ready; the host, if the session stays there."""
        return DeviceInfo(*self._native.device())

    @property
    def counters(self) -> SessionCounters:
        return SessionCounters(*self._native.counters())

    def run(self, inputs: Inputs) -> dict[str, Array]:
        """An array must have the input's type, and may have any strides.

        A list is converted, if its numbers fit that type and any arrays in it have it. A host
        tensor of another library is read through DLPack, without a copy. A frame may leave
        out its first axis, as in [H, W, 3].
        """
        return _by_name(self._outputs, self._native.run(self._arrays(inputs)))

    def _run_within(self, inputs: Inputs, threads: int, stop: _native.StopFlag) -> dict[str, Array]:
        """On so many threads of a CPU, or on all for 0. Another thread may set `stop`."""
        arrays = self._arrays(inputs)
        return _by_name(self._outputs, self._native.run_within(arrays, threads, stop))

    def submit(self, inputs: Inputs) -> PendingOutputs:
        """Starts a run. An input may be changed on return, or after get() if it is pinned."""
        arrays = self._arrays(inputs)
        return PendingOutputs(self._native.submit(arrays), self._outputs, arrays, self._queues)

    async def run_async(self, inputs: Inputs) -> dict[str, Array]:
        """As run, while the event loop goes on. Leave the arrays unchanged until it has ended.

        Runs start and end in the order in which they are first awaited, and overlap on the device.
        One that is cancelled before its turn does not run. One that has started is finished.
        """
        import asyncio

        check_names(inputs, self._dtypes)
        own = dict(inputs)
        queue = self._queues[os.getpid()]
        return await asyncio.wrap_future(queue.run(lambda: self.submit(own).get))

    def allocate_pinned(self, shape: Sequence[int], dtype: DTypeLike = np.uint8) -> Array:
        """An array that the device reads directly, which saves a copy on a discrete GPU."""
        if any(extent < 0 for extent in shape):
            raise Error(f"shape {list(shape)} has a negative extent")
        size = math.prod(shape) * np.dtype(dtype).itemsize
        return self._native.allocate_pinned(size).view(dtype).reshape(shape)

    def prepare(self, shapes: Mapping[str, Sequence[int]] | None = None) -> None:
        """Compiles ahead of the first run. An input whose shape is fixed may be left out."""
        self._native.prepare(shapes or {})

    def feed_back(self, output: str, input: str) -> None:
        """From now on `output` stays on the device, and is `input` of the next run."""
        self._native.feed_back(output, input)

    def reset_state(self) -> None:
        """Puts back the first values of a TFLite file's variables, and of its LSTMs' state."""
        self._native.reset_state()

    def benchmark(self, inputs: Inputs, runs: int) -> Timings:
        """Warms up, then times `runs` runs of each kind."""
        return Timings(*self._native.benchmark(self._arrays(inputs), runs))

    def plan(self, inputs: Inputs) -> Plan:
        """The kernels and the memory that these inputs take."""
        kernels, outputs, *counts = self._native.plan(self._arrays(inputs))
        return Plan([KernelInfo(*each) for each in kernels], list(map(to_info, outputs)), *counts)

    def profile(self, inputs: Inputs, runs: int = 10) -> Profile:
        """Times the transfers, and each kernel of the plan."""
        return Profile(*self._native.profile(self._arrays(inputs), runs))

    def verify(self, inputs: Inputs) -> Difference | None:
        """Runs on this device and on the reference backend, and finds the first node that differs.

        Floats agree within a relative L2 error of 1e-4, or 1e-2 in half precision.
        """
        found = _native.verify(self._model._native, self._arrays(inputs), self._options)
        return Difference(*found) if found else None

    def tune(self, inputs: Inputs, seconds: float = 60) -> TuneResult:
        """Searches for faster schedules for these shapes, and keeps them in the cache."""
        return TuneResult(*self._native.tune(self._arrays(inputs), seconds))
