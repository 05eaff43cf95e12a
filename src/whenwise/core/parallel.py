"""Run tasks here, in worker processes or on a Dask cluster, with the same results.

Every task gets one thread. `--jobs` is therefore the whole thread budget, and it never changes
the order in which numbers are added up.
"""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

import joblib
from joblib.externals.loky import process_executor
from threadpoolctl import threadpool_limits

from whenwise.core.errors import InputError, Interruption

Work = Callable[[Any], Any]
Numbered = dict[int, Any]
Finished = Generator[tuple[int, Any], None, None]

CONNECT_SECONDS = 10
ORPHAN_CHECK_SECONDS = 0.5


def count_jobs(jobs: int | None) -> int:
    """The number of tasks to run at once: all the cores we may use, unless told otherwise."""
    if jobs is None or jobs == -1:
        return int(joblib.cpu_count())
    if jobs < 1:
        raise InputError(f"--jobs is {jobs}", "Give 1 or more, or leave it out to use every core")
    return jobs


def run_locally(work: Work, items: Numbered, jobs: int, threads: bool) -> Finished:
    """Yield each item's number and result as it finishes."""
    if jobs == 1 or len(items) == 1:
        with threadpool_limits(1):
            yield from (_numbered(work, *pair) for pair in items.items())
    elif threads:
        with threadpool_limits(1):
            yield from _pool(work, items, joblib.Parallel(jobs, "threading", "generator_unordered"))
    else:
        yield from _in_processes(work, items, jobs)


def _in_processes(work: Work, items: Numbered, jobs: int) -> Finished:
    left = dict(items)
    # After a worker dies, most often for want of memory, the rest are done one at a time.
    for at_once in (jobs, 1):
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            pool = joblib.Parallel(
                jobs,
                return_as="generator_unordered",
                batch_size=1,
                pre_dispatch=2 * at_once - 1,
                max_nbytes=None,
                initializer=_start_worker,
                initargs=(os.getpid(),),
            )
        try:
            for number, result in _pool(work, dict(left), pool):
                del left[number]
                yield number, result
        except BrokenExecutor:
            continue
        return
    raise _worker_died()


def _pool(work: Work, items: Numbered, pool: joblib.Parallel) -> Finished:
    results = pool(joblib.delayed(_numbered)(work, *pair) for pair in items.items())
    try:
        for result in results:  # noqa: UP028 (`yield from` would close `results` too early)
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on tasks that we cancel
            results.close()


def _numbered(work: Work, number: int, item: Any) -> tuple[int, Any]:
    return number, work(item)


def _start_worker(parent: int) -> None:
    # loky takes 300 MB of growth for a leak, and restarts the worker; loading PyTorch is that much.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    _die_with(parent)


def _die_with(parent: int) -> None:
    """Stop this worker when the command is killed, which gives it no chance to stop us."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(ORPHAN_CHECK_SECONDS)
        os._exit(1)

    if os.getppid() == parent:  # on Windows a launcher may stand between the two
        threading.Thread(target=watch, daemon=True).start()


def _worker_died() -> Interruption:
    return Interruption(
        "Worker processes keep dying, most likely for want of memory",
        "Run the same command with fewer --jobs or more memory; finished work is kept",
    )


def connect(address: str) -> Any:
    """A client of the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask", "Install whenwise with its `cluster` extra"
        ) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}",
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786",
        ) from None


def run_on_cluster(work: Work, items: Numbered, client: Any) -> Finished:
    """As `run_locally`, on the cluster's workers."""
    from distributed import KilledWorker, as_completed

    # A task, unlike scattered data, is sent again by the scheduler if its worker dies.
    shared = client.submit(partial(_same, work), pure=False)
    futures = as_completed(
        (client.submit(partial(_on_worker, *pair), shared, pure=False) for pair in items.items()),
        loop=client.loop,
    )
    try:
        yield from (future.result() for future in futures)
    except KilledWorker:
        raise _worker_died() from None
    finally:
        futures.clear()


def _same(work: Work) -> Work:
    return work


def _on_worker(number: int, item: Any, work: Work) -> tuple[int, Any]:
    with threadpool_limits(1):
        return number, work(item)
