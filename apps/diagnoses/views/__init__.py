"""The pages of diagnosis."""
