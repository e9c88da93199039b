import numpy as np
import pytest

from octgauge.core.errors import ReadError
from octgauge.core.scan import compute_scan_id, compute_volume_id
from octgauge.parallel import threads
from octgauge.readers.frames import LazyFrames


@pytest.mark.parametrize("thread_count", [1, 3])
def test_frames_keep_order_and_first_error_is_raised(thread_count, volume, monkeypatch):
    monkeypatch.setattr(threads, "get_thread_count", lambda: thread_count)

    def read_frame(index):
        if index >= len(volume.pixels):
            raise ReadError(f"frame {index}")
        return volume.pixels[index]

    np.testing.assert_array_equal(LazyFrames(7, read_frame).to_array(threaded=True), volume.pixels)
    with pytest.raises(ReadError, match="frame 7"):
        LazyFrames(12, read_frame).to_array(threaded=True)


def test_streamed_id_equals_id_of_whole_array(volume):
    assert compute_volume_id(LazyFrames(7, volume.pixels.__getitem__)) == compute_scan_id(volume.pixels)
    assert compute_volume_id(volume.pixels[:1]) == compute_scan_id(volume.pixels[0])
