"""A program that starts the profiler itself, and pauses it in the fourth of its iterations."""

from rocprofsys.profiler import profile, recording


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def _sum():
    pass


def inefficient():
    _sum()


@profile()
def run():
    fib(5)
    inefficient()


for iteration in range(4):
    with recording.region("rocm_marker_api", "main_loop"):
        if iteration < 3:
            run()
