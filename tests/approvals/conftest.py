import pytest

from tests.support.desk import Desk


@pytest.fixture
def desk(open_assistant):
    return Desk(open_assistant)


@pytest.fixture
def desk_on_both(open_on_both):
    return Desk(open_on_both)
