"""The number of cores that this process may use, and each worker's share of them."""

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def count_usable_cores() -> int:
    """Count the machine's cores, less those that a job scheduler, `taskset` or a container withholds."""
    from loky import cpu_count

    return cpu_count()


def limit_threads(thread_count: int) -> None:
    """Limit the threads of ONNX Runtime and OpenCV in this process."""
    import cv2

    from octgauge.inference.session import set_thread_count

    set_thread_count(thread_count)
    cv2.setNumThreads(thread_count)
