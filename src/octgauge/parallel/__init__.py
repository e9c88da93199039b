"""One function over many items: in this process, in worker processes, or on Dask."""

from octgauge.parallel.cores import count_usable_cores
from octgauge.parallel.map import map_items
from octgauge.parallel.outcome import WorkerDied

__all__ = ["WorkerDied", "count_usable_cores", "map_items"]
