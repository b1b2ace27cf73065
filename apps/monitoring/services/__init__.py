"""Live matching, and every write to warnings."""
