import os
from pathlib import Path

import pytest

# Test workers run side by side; threaded BLAS in each would only make them fight.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
# Tests leave the user's cache of encoded texts alone.
os.environ["TEXTPRIOR_CACHE"] = "off"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is no part of the project."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TEXTPRIOR_DATA", default))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set TEXTPRIOR_DATA to their folder")
    return folder
