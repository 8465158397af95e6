"""Moved to `name_patterns`."""

from rarefind.frames.name_patterns import CLOCK_NAME, CODE_NAME, DATE_NAME, SERIAL_NAME, TIME_NAME

__all__ = ["CLOCK_NAME", "CODE_NAME", "DATE_NAME", "SERIAL_NAME", "TIME_NAME"]
