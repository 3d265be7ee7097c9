"""Go values, as their users think of them."""
