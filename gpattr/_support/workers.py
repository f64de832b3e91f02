"""Python threads for work that spends its time outside the interpreter, in NumPy or in C."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from gpattr._support.errors import held_warnings, warn

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

#: Seconds between looks for Ctrl-C. A signal that lands on a busy thread wakes no waiting one.
_POLL_SECONDS = 0.05
#: In a worker thread, the pool that it belongs to.
_current_pool: contextvars.ContextVar["Workers"] = contextvars.ContextVar("current_pool")


class Workers:
    """Up to `n_threads` threads, which start when they are needed and end with the `with` block.

    `ThreadPoolExecutor` would refuse all work once the main thread has ended, although a user's
    own thread may still be explaining.
    """

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self.is_open = True
        self._threads: list[threading.Thread] = []
        #: Tasks to run. None tells a thread to end, and each thread passes it on to the next.
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *failure: object) -> None:
        self.is_open = False
        self._queue.put(None)
        for thread in self._threads:
            thread.join()

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[_Result]:
        """Results, warnings and errors come in order, as from the built-in `map`."""
        # With one thread or one item, the caller's own thread does the work.
        rest = iter(items)
        first = list(islice(rest, min(2, self.n_threads)))
        if len(first) < 2:
            yield from map(function, chain(first, rest))
            return
        running: deque[tuple[Future[_Result], list[Any]]] = deque()
        for item in chain(first, rest):
            running.append(self.start(partial(function, item)))
            # Two items for each thread keep all of them busy, and still bound the memory.
            if len(running) == 2 * self.n_threads:
                yield _finish(*running.popleft())
        while running:
            yield _finish(*running.popleft())

    def run(self, function: Callable[[_Item], object], items: Iterable[_Item]) -> None:
        """`map`, for a function that returns nothing of use."""
        deque(self.map(function, items), maxlen=0)

    def start(self, task: Callable[[], _Result]) -> tuple[Future[_Result], list[Any]]:
        """Queue a task. Returns its future, and the list that will collect its warnings."""
        future: Future[_Result] = Future()
        held: list[Any] = []
        context = contextvars.copy_context()
        context.run(held_warnings.set, held)
        context.run(_current_pool.set, self)
        # Before NumPy 2, the handling of floating-point errors is no part of the context.
        task = np.errstate(**np.geterr())(task)
        self._queue.put((future, partial(context.run, task)))
        if len(self._threads) < self.n_threads:
            thread = threading.Thread(target=self._work, daemon=True)
            thread.start()
            self._threads.append(thread)
        return future, held

    def _work(self) -> None:
        while (queued := self._queue.get()) is not None and self.is_open:
            future, task = queued
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
        self._queue.put(None)


#: For callers that have no threads to offer.
ALONE = Workers(1)


def interruptibly(routine: Callable[..., int], *arguments: int) -> int:
    """Run a long routine on another thread, so that this one can take Ctrl-C and cancel it.

    Its last argument is a flag, and it must stop when that is set. In a worker thread, which never
    sees Ctrl-C, the flag is set when the worker's pool closes.
    """
    cancelled = bytearray(1)
    pool = _current_pool.get(ALONE)
    with Workers(1) as own:
        try:
            running = own.start(partial(routine, *arguments, cancelled))[0]
            while pool.is_open and not wait([running], _POLL_SECONDS).done:
                pass
        finally:
            cancelled[0] = True
    return running.result() if running.done() else 0


def _finish(future: Future[_Result], held: list[Any]) -> _Result:
    """Wait for a task, and give its warnings and then its result or error."""
    while not (future.done() or wait([future], _POLL_SECONDS).done):
        pass
    for message, category in held:
        warn(message, category)
    return future.result()
