"""All writes and rules of diagnosis."""
