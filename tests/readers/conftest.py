import pytest

from tests.readers.writers import create_noise_volume


@pytest.fixture
def volume():
    """Seven B-scans of a right eye, a millimetre apart, superior first."""
    return create_noise_volume()
