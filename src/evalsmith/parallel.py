"""Threads for work that polars and NumPy do outside the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# One more than the cores, as each waits on polars at times; few, as each holds a block in memory.
_WORKERS = min((os.cpu_count() or 1) + 1, 4)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Generator[R]:
    """Results in order. Unlike Executor.map, it reads only one item ahead of the workers."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2:
        # Small work is over before a thread would have started.
        yield from map(work, first)
        return
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool:
        for item in chain((first.pop(0) for _ in range(2)), remaining):
            pending.append(pool.submit(work, item))
            if len(pending) > _WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
