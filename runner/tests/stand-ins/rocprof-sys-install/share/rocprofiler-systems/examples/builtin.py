"""A program that marks what to profile, with a decorator that the profiler supplies.

The suite names each function by the line on which it starts: 12, 16 and 30.
Its calls are as many as the suite expects only with the suite's arguments.
"""

# ruff: noqa: F821

import argparse


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def inefficient(n):
    total = 0
    for row in range(n):
        for column in range(n):
            total += row * column
    return total


parser = argparse.ArgumentParser()
parser.add_argument("-v", dest="value", type=int)
parser.add_argument("-n", dest="iterations", type=int)
args = parser.parse_args()


@profile
def run(n):
    return fib(n) + inefficient(n)


for _ in range(args.iterations):
    run(args.value)
