"""Stands in for `rocprofsys.config`."""

from tracevet.host import RocprofsysConfig

__all__ = ["RocprofsysConfig"]
