"""A small thread pool for work that releases the GIL.

The caller works too, and helpers claim tasks only as they wake, so a busy machine or a busy
pool costs speed and never blocks. Numba's own pools are unsafe after `fork` or between threads.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextvars import Context, ContextVar, copy_context
from operator import index
from queue import SimpleQueue

# Waking a helper takes about as long as streaming this many bytes.
_MIN_SHARED_BYTES = 2 << 20
_MIN_TASK_BYTES = 512 << 10
_TASKS_PER_THREAD = 4

_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)
_limit: int | None = None


def get_num_threads() -> int:
    """The most threads that one call of a CPU kernel uses."""
    global _limit
    if _limit is None:
        _limit = _default_limit()
    return _limit


def set_num_threads(count: int) -> None:
    """Limit the CPU kernels to `count` threads, the caller's included."""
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


class ForkSafeLock:
    """A module's lock, which a forked child finds open whichever thread held it."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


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


class _Pool:
    def __init__(self) -> None:
        self.offers: SimpleQueue[tuple[_Job, Context, threading.Lock]] = SimpleQueue()
        self.size = 0

    def offer(self, job: _Job, helpers: int) -> list[threading.Lock]:
        """Invite helpers. Each holds its lock while it works, and stays out if it is taken."""
        while self.size < helpers:
            try:
                threading.Thread(target=self._serve, name="vsa", daemon=True).start()
            except RuntimeError:  # No more threads may start; the caller does the work.
                break
            self.size += 1
        locks = [threading.Lock() for _ in range(min(helpers, self.size))]
        for lock in locks:
            self.offers.put((job, copy_context(), lock))
        return locks

    def _serve(self) -> None:
        while True:
            job, context, lock = self.offers.get()
            if lock.acquire(blocking=False):
                context.run(job.work)
                lock.release()
            del job, context  # Or the job's arrays would live until the next one.


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_pool=_Pool()))


def run_tasks(task: Callable[[int], object], count: int) -> None:
    """Call `task(0)` to `task(count - 1)` in any order. Nested calls stay on their thread."""
    helpers = 0 if _inside_task.get() else min(get_num_threads(), count) - 1
    if helpers < 1:
        for number in range(count):
            task(number)
        return
    job = _Job(task, count)
    locks = _pool.offer(job, helpers)
    copy_context().run(job.work)
    for lock in locks:
        lock.acquire()
    if job.errors:
        raise job.errors[0]


def run_ranges(kernel: Callable[..., object], count: int, nbytes: int, *args: object) -> None:
    """Cover `range(count)` with calls of `kernel(start, stop, *args)`.

    `nbytes` is about how much memory the whole job streams, which decides how it is split.
    """
    if nbytes < _MIN_SHARED_BYTES or _inside_task.get():
        kernel(0, count, *args)
        return
    parts = min(count, nbytes // _MIN_TASK_BYTES, _TASKS_PER_THREAD * get_num_threads())
    run_tasks(lambda i: kernel(count * i // parts, count * (i + 1) // parts, *args), parts)
