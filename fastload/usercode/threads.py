"""Python threads for `thread_safe=True`. Unlike an executor's, they cannot hold up exit."""

from __future__ import annotations

import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_STOP_WAIT = 0.5  # seconds


def can_swap_code() -> bool:
    """Whether a function may get other code, as a hooked one does, while another thread calls it.

    Without the GIL, an older CPython can start the call with one code and go on with the other.
    """
    return sys.version_info >= (3, 14, 7) or getattr(sys, "_is_gil_enabled", lambda: True)()


class Threads:
    def __init__(self, count: int) -> None:
        self._queue: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads = [
            threading.Thread(target=_work, args=[self._queue], name="fastload", daemon=True)
            for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._queue.put((future, function, arguments))
        return future

    def stop(self) -> None:
        self.__del__()
        deadline = time.monotonic() + _STOP_WAIT
        for thread in set(self._threads) - {threading.current_thread()}:
            thread.join(max(deadline - time.monotonic(), 0))

    def __del__(self) -> None:
        for _ in self._threads:
            self._queue.put(None)


def _work(tasks: queue.SimpleQueue[Any]) -> None:
    while task := tasks.get():
        _run(*task)
        del task  # it may hold a batch


def _run(future: Future[Any], function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)
            del future  # or the error's traceback would hold it, in a cycle
