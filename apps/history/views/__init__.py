"""The pages of imports and faults."""
