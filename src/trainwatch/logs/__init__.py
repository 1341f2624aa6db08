"""Turns a log, a paste or a saved notebook into a `Report` of the errors in it.

The steps, in order: `decoding`, `notebooks`, `sieve`, `cleaning` with `margins`, `markers`, `tracebacks`.
"""

from trainwatch.logs.reading import read_paths, read_stream, read_text
from trainwatch.logs.report import Failure, Frame, Report, Unreadable

__all__ = ["Failure", "Frame", "Report", "Unreadable", "read_paths", "read_stream", "read_text"]
