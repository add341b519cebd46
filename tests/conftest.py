import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which the project may not redistribute."""
    folder = os.environ.get("TALLYBAYES_DATA")
    if not folder:
        pytest.skip("TALLYBAYES_DATA is not set")
    return Path(folder).resolve()
