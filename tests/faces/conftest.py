import pytest

pytest.register_assert_rewrite("faces.drivers", "faces.steps")
