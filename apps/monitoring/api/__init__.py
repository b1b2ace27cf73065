"""The control room's endpoints."""
