"""Every write to grids, and the reads that other apps share."""
