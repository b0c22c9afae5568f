"""Answers Frigate's requests.

A frame does not name its model, so each connection has the model that it sent. ZeroMQ reconnects
by itself after a restart, and frames then come with no handshake. Such a connection gets the usual
model, which is the one that all connections had at the last handshake.
"""

import asyncio
import contextlib
import hashlib
import logging
import signal
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zmq
import zmq.asyncio
from zmq.utils.monitor import parse_monitor_message

from .._session_options import OptionValue
from .._types import Error
from . import _protocol
from ._endpoint import listen
from ._network import Network
from ._protocol import FrameForm, FrameRequest, ModelFile
from ._store import Store

logger = logging.getLogger("ocellus")

_MOST_MODELS = 4
# Frigate reconnects after each frame that it has missed, and must then find its session.
_UNUSED_MODEL_SECONDS = 60
# Frigate sends its model again only when a frame's reply is late.
_UNKNOWN_CLIENT_SECONDS = 10
_QUIET_SECONDS = 60
# Up to here a message that is too large is read, and refused. Past it ZeroMQ hangs up.
_LEAST_READ_BYTES = 256 << 20


@dataclass
class _Client:
    network: Network | None
    request: asyncio.Task[None] | None = None


class _Server:
    def __init__(
        self,
        listener: zmq.asyncio.Socket,
        store: Store,
        most_model_bytes: int,
        options: Mapping[str, OptionValue],
    ) -> None:
        self._listener = listener
        self._events = listener.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._store = store
        self._most_model_bytes = most_model_bytes
        self._options = options
        self._loop = asyncio.get_running_loop()
        # Apart, so that one client's model does not make another's frame late.
        self._runner = ThreadPoolExecutor(1, "ocellus-frames")
        self._loader = ThreadPoolExecutor(1, "ocellus-models")
        self._loading = asyncio.Lock()
        self._clients: dict[int, _Client] = {}  # By the file descriptor of their connections.
        self._last_used: dict[Network, float] = {}
        self._usual: Network | None = None
        self._stored_forms: set[FrameForm] = set()  # Each once, since two clients may differ.
        self._last_refusal = ("", 0.0)

    def restore(self) -> None:
        """Ends with a run, so that the first frame waits for neither the driver nor the cache."""
        if (contents := self._store.model()) is None:
            return
        try:
            self._usual = Network(contents, hashlib.sha256(contents).hexdigest(), self._options)
            self._last_used[self._usual] = self._loop.time()
            logger.info("loaded the last model again")
            if (form := self._store.take_form()) is not None:
                self._usual.detect(form, np.zeros(form.shape, form.dtype))
                self._store.keep_form(form)
                self._stored_forms.add(form)
        except Error as error:
            logger.warning("the last model fails: %s", error)

    async def serve(self) -> None:
        poller = zmq.asyncio.Poller()
        for each in (self._listener, self._events):
            poller.register(each, zmq.POLLIN)
        while True:
            ready = dict(await poller.poll())
            parts = (
                await self._listener.recv_multipart(copy=False) if self._listener in ready else []
            )
            # After the message, so that its connection is among them.
            while await self._events.poll(0):
                self._note_connection(await self._events.recv_multipart())
            if parts:
                self._start_request(parts)
            del parts  # It may be a model.

    def _note_connection(self, message: list[bytes]) -> None:
        event = parse_monitor_message(message)
        if event["event"] == zmq.EVENT_ACCEPTED:
            self._clients[event["value"]] = _Client(self._usual)
        elif (client := self._clients.pop(event["value"], None)) is not None:
            # Frigate hangs up on a late frame, which must not make the next one late too.
            if client.request is not None:
                client.request.cancel()
            if client.network is not None:
                self._last_used[client.network] = self._loop.time()
                self._loop.call_later(_UNUSED_MODEL_SECONDS + 1, self._drop_unused_models)

    def _start_request(self, parts: Sequence[zmq.Frame]) -> None:
        client = self._clients.get(int(parts[-1].get(zmq.SRCFD)))
        # A REQ socket starts with an empty part, and has one request under way at a time.
        if client is not None and client.request is None and len(parts[1]) == 0:
            client.request = asyncio.create_task(self._reply(client, parts))

    async def _reply(self, client: _Client, parts: Sequence[zmq.Frame]) -> None:
        try:
            reply = await self._answer(client, [part.buffer for part in parts[2:]])
        except Exception as error:
            reason = str(error) if isinstance(error, Error) else repr(error)
            self._log_refusal(reason)
            reply = _protocol.refusal(reason)
        client.request = None
        await self._listener.send_multipart([parts[0], b"", reply])

    def _log_refusal(self, reason: str) -> None:
        last, when = self._last_refusal
        if reason != last or self._loop.time() > when + _QUIET_SECONDS:
            self._last_refusal = (reason, self._loop.time())
            logger.warning("refused: %s", "".join(c if c.isprintable() else "?" for c in reason))

    async def _answer(self, client: _Client, parts: Sequence[memoryview]) -> bytes:
        request = _protocol.read_request(parts, self._most_model_bytes)
        if isinstance(request, FrameRequest):
            return await self._detect(client, request)
        if not isinstance(request, ModelFile):
            return _protocol.SEND_THE_FILE
        try:
            async with self._loading:
                await self._take_model(client, request)
        except Exception:
            client.network = None  # It must not get another model's boxes.
            raise
        # A frame that was missed may still be compiling. Frigate waits 30 s here, and 200 ms next.
        await self._loop.run_in_executor(self._runner, lambda: None)
        return _protocol.MODEL_IS_LOADED

    async def _detect(self, client: _Client, frame: FrameRequest) -> bytes:
        if (network := client.network) is None:
            await asyncio.sleep(_UNKNOWN_CLIENT_SECONDS)
            raise Error("a frame has come before its model")
        rows = await self._loop.run_in_executor(
            self._runner, network.detect, frame.form, frame.image
        )
        if network is self._usual and frame.form not in self._stored_forms:
            self._stored_forms.add(frame.form)
            self._loader.submit(self._store.keep_form, frame.form)
        return rows.tobytes()

    async def _take_model(self, client: _Client, file: ModelFile) -> None:
        digest = (
            await self._loop.run_in_executor(self._loader, hashlib.sha256, file.contents)
        ).hexdigest()
        network = next((each for each in self._last_used if each.digest == digest), None)
        if network is None:
            if len(self._last_used) == _MOST_MODELS:
                if not (unused := self._unused_models()):
                    raise Error(f"{_MOST_MODELS} models are in use: start another detector")
                del self._last_used[min(unused, key=self._last_used.__getitem__)]
            network = await self._loop.run_in_executor(
                self._loader, lambda: Network(bytes(file.contents), digest, self._options)
            )
            logger.info("loaded the model %r", file.name)
        self._last_used[network] = self._loop.time()
        client.network = network
        is_shared = all(each.network is network for each in self._clients.values())
        if (usual := network if is_shared else None) is not self._usual:
            self._usual, self._stored_forms = usual, set()
            contents = file.contents if is_shared else None
            await asyncio.shield(
                self._loop.run_in_executor(self._loader, self._store.keep_model, contents)
            )

    def _unused_models(self) -> list[Network]:
        used = {self._usual, *(client.network for client in self._clients.values())}
        return [network for network in self._last_used if network not in used]

    def _drop_unused_models(self) -> None:
        for network in self._unused_models():
            if self._loop.time() > self._last_used[network] + _UNUSED_MODEL_SECONDS:
                del self._last_used[network]


async def serve(
    endpoint: str, folder: Path, most_model_bytes: int, options: Mapping[str, OptionValue]
) -> None:
    """Returns at SIGTERM or SIGINT."""
    context = zmq.asyncio.Context()
    try:
        listener = context.socket(zmq.ROUTER)
        listener.maxmsgsize = max(2 * most_model_bytes, _LEAST_READ_BYTES)
        listener.rcvhwm = 2
        server = _Server(listener, Store(folder, endpoint), most_model_bytes, options)
        address = listen(listener, endpoint)
        server.restore()
        serving = asyncio.create_task(server.serve())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        logger.info("listening on %s", address)
        with contextlib.suppress(asyncio.CancelledError):
            await serving
    finally:
        context.destroy(linger=0)
