"""The ordered log of what happened."""
