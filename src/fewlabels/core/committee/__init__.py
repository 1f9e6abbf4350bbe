"""The default classifier: members, their held-out scores, and the pool that joins them."""
