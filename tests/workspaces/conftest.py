import pytest

from tests.support.coding import Calc


@pytest.fixture
def calc(tk, upstream):
    return Calc(tk, upstream)
