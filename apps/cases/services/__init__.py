"""Every write to the review of a warning or a diagnosis."""
