"""Stands in for `rocprofsys.gpu`."""

from tracevet.host import GPUInfo

__all__ = ["UNSUPPORTED_PERF_COUNTER_GFX", "GPUInfo"]

# Upstream does not trust the device-wide counters of these architectures.
UNSUPPORTED_PERF_COUNTER_GFX = frozenset(f"gfx{number}" for number in (1101, 1102, 1150, 1151, 1152, 1153))
