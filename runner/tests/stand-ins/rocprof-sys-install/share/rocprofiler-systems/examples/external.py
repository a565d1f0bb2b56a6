"""A program that knows nothing of the profiler."""


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def _sum():
    pass


def inefficient():
    _sum()


def run():
    fib(3)
    inefficient()


run()
