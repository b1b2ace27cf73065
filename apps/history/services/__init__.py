"""Every write to readings and fault logs, and the reads that other apps share."""
