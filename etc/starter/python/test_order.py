"""These tests need no server, and skip time."""

from decimal import Decimal

import pytest

from activities import Order, charge, refund, ship
from hotmesh import JobFailed
from order import order

LARGE = Order("o-1", Decimal(900))


def test_an_approved_order_ships(hotmesh_env):
    hotmesh_env.add(charge, ship)
    hotmesh_env.answer({"approved": True}, role="manager")
    assert hotmesh_env.execute(order, LARGE) == "parcel-o-1"


def test_an_order_that_nobody_approves_is_refunded(hotmesh_env):
    hotmesh_env.add(charge, refund)
    with pytest.raises(JobFailed, match="rejected"):
        hotmesh_env.execute(order, LARGE)
    assert [call.name for call in hotmesh_env.calls] == ["charge", "refund"]
