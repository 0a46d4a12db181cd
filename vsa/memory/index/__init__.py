"""The ways to store items, and to find the nearest among them."""
