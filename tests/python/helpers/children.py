"""Forked children: they start in a millisecond, and may run a test's own closures."""

import contextlib
import multiprocessing
import warnings

context = multiprocessing.get_context("fork")


def start(work, *arguments):
    child = context.Process(target=work, args=arguments)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        child.start()
    return child


def finish(*children):
    """Waits for children, which must succeed. Their tracebacks are on the standard error."""
    try:
        for child in children:
            child.join(120)
        assert [child.exitcode for child in children] == [0] * len(children)
    finally:
        for child in children:
            child.kill()


def in_child(work, *arguments):
    """Runs `work` in a child, and returns its result.

    h5py keeps the interpreter's lock in most calls, so it cannot talk to a small server in its own process.
    """
    receiver, sender = context.Pipe(duplex=False)
    child = start(lambda: sender.send(work(*arguments)))
    sender.close()
    result = None
    with contextlib.suppress(EOFError):
        result = receiver.recv() if receiver.poll(60) else child.kill()
    finish(child)
    return result


def race(work, count=4):
    """Runs `work(number, line_up)` in several children. `line_up()` returns when all have called it."""
    barrier = context.Barrier(count, timeout=100)

    def run_one(number):
        try:
            work(number, barrier.wait)
        except BaseException:
            barrier.abort()
            raise

    finish(*[start(run_one, number) for number in range(count)])
