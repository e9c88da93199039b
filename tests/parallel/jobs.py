"""Functions for workers to import."""

import os

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason


def square_unless_seven(number):
    print("chatter on standard output")
    if number == 7:
        os._exit(9)
    return number**2


def get_process_id(_):
    return os.getpid()


def raise_read_error(_):
    raise ReadError("cut short", Reason.TRUNCATED)
