"""The sources that collectors report: their last delivery, their errors, and their silence."""
