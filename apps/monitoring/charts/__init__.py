"""The control room's charts."""
