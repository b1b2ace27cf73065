"""The endpoints of diagnosis."""
