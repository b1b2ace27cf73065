"""Every write to utilities, people and keys."""
