"""What the test frameworks in a run say of their tests."""
