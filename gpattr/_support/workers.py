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

_worker_of: contextvars.ContextVar["Workers"] = contextvars.ContextVar("worker_of")


class Workers:
    """Up to `n_threads` threads, which start when they are needed and end with the `with` block.

    Unlike the standard library's pools, they also serve a thread that outlives the main one.
    """

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._threads: list[threading.Thread] = []
        self._waiting: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self.is_open = True

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *failure: object) -> None:
        self.is_open = False
        self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[_Result]:
        """Results, warnings and errors come in order, as from the built-in `map`."""
        rest = iter(items)
        first = list(islice(rest, min(2, self.n_threads)))
        if len(first) < 2:
            yield from map(function, chain(first, rest))
            return
        running: deque[tuple[Future[_Result], list[Any]]] = deque()
        for item in chain(first, rest):
            running.append(self.start(partial(function, item)))
            # Enough are ahead that a slow item idles no thread, and few enough to bound memory.
            if len(running) == 2 * self.n_threads:
                yield _finish(*running.popleft())
        while running:
            yield _finish(*running.popleft())

    def run(self, function: Callable[[_Item], object], items: Iterable[_Item]) -> None:
        """`map`, for a function that returns nothing of use."""
        deque(self.map(function, items), maxlen=0)

    def start(self, task: Callable[[], _Result]) -> tuple[Future[_Result], list[Any]]:
        """Its result, and the warnings that it leaves for the caller."""
        future: Future[_Result] = Future()
        held: list[Any] = []
        context = contextvars.copy_context()
        context.run(held_warnings.set, held)
        context.run(_worker_of.set, self)
        self._waiting.put((future, partial(context.run, np.errstate(**np.geterr())(task))))
        if len(self._threads) < self.n_threads:
            (thread := threading.Thread(target=self._work, daemon=True)).start()
            self._threads.append(thread)
        return future, held

    def _work(self) -> None:
        while (waiting := self._waiting.get()) is not None and self.is_open:
            future, task = waiting
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
        self._waiting.put(None)


#: For callers that have no threads to offer.
ALONE = Workers(1)


def interruptibly(routine: Callable[..., int], *arguments: int) -> int:
    """Run a long routine on another thread, so that this one can take Ctrl-C and cancel it.

    Its last argument is a flag at which it must stop.
    """
    cancelled, employer = bytearray(1), _worker_of.get(ALONE)
    with Workers(1) as own:
        try:
            running = own.start(partial(routine, *arguments, cancelled))[0]
            while employer.is_open and not wait([running], timeout=0.05).done:
                pass
        finally:
            cancelled[0] = True
    return running.result() if running.done() else 0


def _finish(future: Future[_Result], held: list[Any]) -> _Result:
    # A signal may land on a busy thread, and then only the timeout wakes this one.
    while not (future.done() or wait([future], timeout=0.05).done):
        pass
    for message, category in held:
        warn(message, category)
    return future.result()
