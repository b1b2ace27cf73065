"""Live matching and the warnings that it raises."""
