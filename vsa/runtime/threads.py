"""A small thread pool for work that releases the GIL.

The caller works too, and helpers claim tasks only as they wake, so a busy machine or a busy
pool costs speed and never blocks. Numba's own pools are unsafe after `fork` or between threads.
Around a kernel, threads poll for a moment before they sleep, since waking takes as long as a
small job does.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from operator import index
from queue import SimpleQueue
from typing import Any, cast

import numpy as np

from vsa.backends.base import Team

#: Sharing a job costs about as much as streaming this many bytes.
MIN_SHARED_BYTES = 3 << 19
# A thread takes several tasks, to even out the load, only if they are this large.
_TASK_BYTES = 4 << 20
_TASKS_PER_THREAD = 4

_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)
# The threads of the library whose arrays are being worked on, if it lends them.
_lent_team: ContextVar[Team | None] = ContextVar("_lent_team", default=None)
_limit: int | None = None


def get_num_threads() -> int:
    """The most threads that one call of a CPU kernel uses.

    Returns
    -------
    int
        By default `VSA_NUM_THREADS`, else `OMP_NUM_THREADS`, else the number of available cores.

    Examples
    --------
    >>> vsa.get_num_threads() >= 1
    True
    """
    global _limit
    if _limit is None:
        _limit = _default_limit()
    return _limit


def set_num_threads(count: int) -> None:
    """Limit the threads of the CPU kernels.

    Parameters
    ----------
    count : int
        The most that one call uses, the caller's included.

    Examples
    --------
    >>> vsa.set_num_threads(vsa.get_num_threads())
    """
    global _limit
    if index(count) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    _limit = index(count)


def _default_limit() -> int:
    if ours := os.environ.get("VSA_NUM_THREADS", "").strip():
        if not ours.isdecimal() or int(ours) < 1:
            raise ValueError(f"VSA_NUM_THREADS must be a positive integer, not {ours!r}")
        return int(ours)
    openmp = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if openmp.isdecimal() and int(openmp) > 0:
        return int(openmp)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Job:
    def __init__(self, task: Callable[[int], object], count: int) -> None:
        self.task = task
        self.unclaimed: Iterator[int] = iter(range(count))
        self.errors: list[BaseException] = []

    def work(self) -> None:
        _inside_task.set(True)
        try:
            for number in self.unclaimed:
                if self.errors:
                    return
                self.task(number)
        except BaseException as error:
            self.errors.append(error)


class _Seat:
    """A helper holds the lock while it works on a job, and stays out if it is taken."""

    def __init__(self, job: _Job) -> None:
        self.job: _Job | None = job
        self.context, self.lock, self.done = copy_context(), threading.Lock(), np.zeros(1, np.int64)


class _Pool:
    def __init__(self) -> None:
        self.seats: SimpleQueue[_Seat] = SimpleQueue()
        self.size, self.offers, self.unread = 0, np.zeros(1, np.int64), np.zeros(1, np.int64)
        self.poll: Callable[..., None] | None = None

    def run(self, job: _Job, helpers: int) -> None:
        if self.poll is None and "vsa.runtime.cpu" in sys.modules:  # Polling is a kernel too.
            from vsa.runtime.cpu.polling import poll

            self.poll = poll[()]
        while self.size < helpers:
            try:
                threading.Thread(target=self._serve, name="vsa", daemon=True).start()
            except RuntimeError:  # No more threads may start; the caller does the work.
                break
            self.size += 1
        seats = [_Seat(job) for _ in range(min(helpers, self.size))]
        for seat in seats:
            self.seats.put(seat)
        context = copy_context()
        self.offers[0] += 1
        context.run(job.work)
        for seat in seats:
            if self.poll and seat.lock.locked():
                self.poll(self.unread, seat.done, 0)
            seat.lock.acquire()
            seat.job = None  # Or the job's arrays would live until the next one.

    def _serve(self) -> None:
        while True:
            seat = self.seats.get()
            if seat.lock.acquire(blocking=False):
                seat.context.run(cast(_Job, seat.job).work)
                seat.lock.release()
            if self.poll:
                self.poll(seat.done, self.offers, int(self.offers[0]) if self.seats.empty() else -1)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_pool=_Pool()))


def with_team(
    team: Team | None, function: Callable[..., Any], args: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Call a function whose tasks go to a library's own threads, where that can be done."""
    token = _lent_team.set(team)
    try:
        return function(*args, **options)
    finally:
        _lent_team.reset(token)


def lent_team() -> Team | None:
    return _lent_team.get()


def run_tasks(task: Callable[[int], object], count: int) -> None:
    """Call `task(0)` to `task(count - 1)` in any order. Nested calls stay on their thread."""
    helpers = 0 if _inside_task.get() else min(get_num_threads(), count) - 1
    if helpers < 1:
        for number in range(count):
            task(number)
        return
    job = _Job(task, count)
    team, context = _lent_team.get(), copy_context()
    if team is not None and team.run(lambda: context.copy().run(job.work), get_num_threads()):
        context.run(job.work)  # Nothing is left, unless a signal cut the team's work short.
    else:
        _pool.run(job, helpers)
    if job.errors:
        raise job.errors[0]


def run_ranges(kernel: Callable[..., object], count: int, nbytes: int, *args: object) -> None:
    """Cover `range(count)` with calls of `kernel(start, stop, *args)`.

    `nbytes` is about how much memory the whole job streams, which decides how it is split.
    """
    if nbytes < MIN_SHARED_BYTES or _inside_task.get():
        kernel(0, count, *args)
        return
    threads = min(get_num_threads(), 2 * nbytes // MIN_SHARED_BYTES)
    parts = min(count, threads * min(1 + nbytes // (threads * _TASK_BYTES), _TASKS_PER_THREAD))
    run_tasks(lambda i: kernel(count * i // parts, count * (i + 1) // parts, *args), parts)
