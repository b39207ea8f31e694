import pytest

from tests.support.calc import Calc


@pytest.fixture
def calc(tk, upstream):
    return Calc(tk, upstream)
