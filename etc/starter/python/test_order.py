"""These tests need no server, and skip time."""

import unittest
from decimal import Decimal

from activities import Order, charge, refund, ship
from hotmesh import JobFailed
from hotmesh.testing import Environment
from order import order

LARGE = Order("o-1", Decimal(900))


class OrderTest(unittest.TestCase):
    def setUp(self) -> None:
        self.env = self.enterContext(Environment())
        self.env.add(charge, refund, ship)

    def test_an_approved_order_ships(self) -> None:
        self.env.answer({"approved": True}, role="manager")
        self.assertEqual(self.env.execute(order, LARGE), "parcel-o-1")

    def test_an_order_that_nobody_approves_is_refunded(self) -> None:
        with self.assertRaisesRegex(JobFailed, "rejected"):
            self.env.execute(order, LARGE)
        self.assertEqual([call.name for call in self.env.calls], ["charge", "refund"])
