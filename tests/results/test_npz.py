import io
import zipfile

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as array_strategies

from octgauge.results.npz import encode_npz

DTYPES = st.sampled_from(["?", "u1", "<f2", ">f4", "<i8", "S5", "U3"])
SHAPES = array_strategies.array_shapes(min_dims=0, min_side=0, max_side=24)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(array_strategies.arrays(DTYPES, SHAPES))
def test_numpy_reads_back_any_array(array):
    with np.load(io.BytesIO(encode_npz({"plain": array, "transposed": array.T}))) as archive:
        np.testing.assert_array_equal(archive["plain"], array, strict=True)
        np.testing.assert_array_equal(archive["transposed"], array.T, strict=True)


def test_sparse_mask_is_compressed_reproducibly():
    mask = np.zeros((8, 496, 512), np.uint8)
    mask[3, 200:220, 100:300] = 2
    content = encode_npz({"mask": mask}, comment="key")
    assert len(content) < mask.nbytes / 100 and content == encode_npz({"mask": mask.copy()}, comment="key")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert archive.testzip() is None and archive.comment == b"key"
