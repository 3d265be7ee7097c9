"""Tests whose values change between the failure and its report."""

import unittest


class Cart(unittest.TestCase):
    def setUp(self):
        self.items = [4111]

    def tearDown(self):
        self.items.clear()

    def test_torn_down(self):
        self.assertEqual(self.items, [5])  # noqa: PT009

    def test_cleaned_up(self):
        rows = [8222]
        try:
            assert rows == [6]
        finally:
            rows.clear()
