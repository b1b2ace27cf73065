"""The bases of every endpoint."""
