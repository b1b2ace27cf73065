"""Every write to gene tables, and the reads that other apps share."""
