"""A program that marks what not to profile."""

# ruff: noqa: F821


@noprofile
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


@profile
def run():
    fib(3)


run()
