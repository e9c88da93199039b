"""Score every scan once: each result is cached as it finishes, so that an interrupted study resumes."""

import hashlib
import io
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from octgauge.core.errors import DatasetError, OutputError
from octgauge.evaluation.study.models import resolve_worker_count
from octgauge.evaluation.study.scoring import ScanScores, StudyPlan, UnscoredScan, score_scan
from octgauge.evaluation.study.selection import StudyScan
from octgauge.inference.build_info import compute_build_digest
from octgauge.parallel import WorkerDied, map_items
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.result_cache import ResultCache

Scores = TypeVar("Scores")


@dataclass(frozen=True, kw_only=True)
class Execution:
    """Where the work runs, as for `map_items`, and whether progress is displayed."""

    workers: int | None = None
    scheduler: str | None = None
    progress: bool = False


@dataclass(frozen=True)
class ScoredScans(Generic[Scores]):
    """The scored scans in the study's order, each read from the cache on demand."""

    cache: ResultCache
    scores_type: Callable[..., Scores]
    keys: Sequence[tuple[StudyScan, str]]
    unscored: dict[str, UnscoredScan]
    reused_count: int

    def __iter__(self) -> Iterator[tuple[StudyScan, Scores]]:
        for scan, key in self.keys:
            if (content := self.cache.get(key)) is None:
                raise OutputError("The result cache changed during the run. Run the command again.")
            with np.load(io.BytesIO(content)) as arrays:
                yield scan, self.scores_type(**{name: array[()] for name, array in arrays.items()})


@dataclass(frozen=True)
class ScoreStore:
    """Runs scoring jobs through the result cache. Open it with `open_score_store`."""

    cache: ResultCache
    execution: Execution
    used_keys: set[str] = field(default_factory=set)

    def score_layers(
        self, plan: StudyPlan, scans: Sequence[StudyScan], label: str = "B-scans"
    ) -> ScoredScans[ScanScores]:
        """Score layer models on `scans`."""
        families = {family for condition in plan.conditions for family, _ in condition.steps}
        user_functions = [family.apply for family in families if family.name not in FAMILIES]
        settings = (
            [(model.fingerprint, model.boundaries, model.ignore_label) for model in plan.models],
            [condition.cache_key for condition in plan.conditions],
            plan.names,
            plan.seed,
            uuid.uuid4() if user_functions else None,  # a user's function may change between runs
        )
        arguments = [*(model.model for model in plan.models), *user_functions]
        return self.score_scans(partial(score_scan, plan), ScanScores, scans, settings, arguments, label)

    def score_scans(
        self,
        score: Callable[[StudyScan], Scores | UnscoredScan],
        scores_type: Callable[..., Scores],
        scans: Sequence[StudyScan],
        settings: object,
        arguments: Sequence[object],
        label: str,
    ) -> ScoredScans[Scores]:
        """Apply `score` to each scan that has no cached result.

        Parameters
        ----------
        scores_type
            The dataclass of arrays and scalars that `score` returns. It has a field `is_out_of_memory`.
        settings
            Its `repr` covers everything but the scan that the result depends on.
        arguments
            The models and functions inside `score`, for `resolve_worker_count`.
        """
        prefix = repr((compute_build_digest(), settings))
        keys = {
            scan.key: hashlib.sha256((prefix + scan.compute_fingerprint()).encode()).hexdigest()
            for scan in scans
        }
        pending = [scan for scan in scans if keys[scan.key] not in self.cache]
        execution, unscored = self.execution, {}
        for scan, result in map_items(
            score,
            pending,
            workers=resolve_worker_count(execution.workers, execution.scheduler, arguments),
            scheduler=execution.scheduler,
            progress=label if execution.progress else None,
        ):
            if isinstance(result, WorkerDied):
                unscored[scan.key] = UnscoredScan(f"Its worker died: {result.cause}")
            elif isinstance(result, UnscoredScan):
                unscored[scan.key] = result
            else:
                fields = vars(result)
                if fields["is_out_of_memory"]:  # not the model's fault, so the next run must not find it
                    keys[scan.key] += "-retry"
                buffer = io.BytesIO()
                np.savez(buffer, **fields)
                self.cache.put(keys[scan.key], buffer.getvalue())
        unscored = dict(sorted(unscored.items()))
        scored = [(scan, keys[scan.key]) for scan in scans if scan.key not in unscored]
        if not scored:
            raise DatasetError(f"No scan could be scored. {next(iter(unscored.values())).cause}")
        self.used_keys.update(key for _, key in scored)
        return ScoredScans(self.cache, scores_type, scored, unscored, len(scans) - len(pending))


@contextmanager
def open_score_store(output: OutputDirectory, execution: Execution) -> Iterator[ScoreStore]:
    """Open an output directory's store. If the block succeeds, unused cached results are dropped."""
    with ResultCache(output) as cache:
        store = ScoreStore(cache, execution)
        yield store
        cache.retain_only(store.used_keys)
    output.remove_stale_files("cache/scores")  # the cache of version 0.1.0
