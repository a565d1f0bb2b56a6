"""tracevet for pytest. The plugin calls the `tracevet` binary, which holds every rule."""

from tracevet.binary import TracevetError
from tracevet.checker import Checker

__all__ = ["Checker", "TracevetError"]
