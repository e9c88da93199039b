"""The errors that octgauge raises on purpose. A message says what is wrong and what to do."""

from octgauge.core.reasons import Reason


class OctgaugeError(Exception):
    """Base of every error meant for the user."""


class ReadError(OctgaugeError):
    """A file gives no scan. The message holds no path and no header value that could identify a patient."""

    def __init__(self, message: str, reason: Reason = Reason.UNREADABLE) -> None:
        super().__init__(message)
        self.reason = reason


class SettingsError(OctgaugeError):
    """An argument is invalid, or arguments contradict each other."""


class TableError(OctgaugeError):
    """A sheet is ambiguous or lacks something."""


class DatasetError(OctgaugeError):
    """A labelled set cannot be used."""


class ModelError(OctgaugeError):
    """A model cannot be loaded, or returns something that does not fit."""


class OutputError(OctgaugeError):
    """A result cannot be written."""
