"""Stands in for `rocprofsys.cache`."""

from collections.abc import Callable
from functools import cache


def persistent_cache(key: str) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Remembers a function's results for as long as pytest runs.

    Upstream keeps them in a file under `key`, because CTest starts a new pytest for each test.
    """
    return cache
