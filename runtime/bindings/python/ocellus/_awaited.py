"""The threads that wait for a session, so that an event loop need not."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Outputs = TypeVar("Outputs")
Collect = Callable[[], Outputs]

# One uploads, one computes and one downloads. Each further run would only hold memory.
_MOST_UNDER_WAY = 3


def _settle(result: Future[Outputs], collect: Collect[Outputs]) -> None:
    try:
        result.set_result(collect())
    except Exception as error:
        result.set_exception(error)


class RunQueue:
    """Runs start in one thread and are collected in another, both in the order of their coming.

    A thread is made at its first work, and ends with this object.
    """

    def __init__(self) -> None:
        self._starter = ThreadPoolExecutor(1, "ocellus-start")
        self._collector = ThreadPoolExecutor(1, "ocellus-collect")
        self._room = threading.Semaphore(_MOST_UNDER_WAY)
        self._same_order = threading.Lock()

    def collect(self, collect: Collect[Outputs]) -> Future[Outputs]:
        """For a run that has started. The result cannot be cancelled, so it is never lost."""
        result: Future[Outputs] = Future()
        result.set_running_or_notify_cancel()
        self._collector.submit(_settle, result, collect)
        return result

    def run(self, start: Callable[[], Collect[Outputs]]) -> Future[Outputs]:
        """If the result is cancelled before its turn, `start` is never called."""
        result: Future[Outputs] = Future()

        def start_in_turn() -> Collect[Outputs] | None:
            self._room.acquire()
            return start() if result.set_running_or_notify_cancel() else None

        def deliver(started: Future[Collect[Outputs] | None]) -> None:
            if (error := started.exception()) is not None:
                result.set_exception(error)
            elif (collect := started.result()) is not None:
                _settle(result, collect)
            self._room.release()

        with self._same_order:
            self._collector.submit(deliver, self._starter.submit(start_in_turn))
        return result
