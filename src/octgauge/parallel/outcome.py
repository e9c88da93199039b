"""The placeholder for the result of an item that killed its worker."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkerDied:
    """The item killed every worker that tried it: a crash in native code, or too little memory."""

    cause: str
