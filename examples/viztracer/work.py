"""A recursion on each of two threads."""

from threading import Thread


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


worker = Thread(target=fib, args=(5,), name="worker")
worker.start()
worker.join()
fib(10)
