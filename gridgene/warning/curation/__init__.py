"""Keeping a gene table at its best, under either method. Nothing here changes a table: it only proposes."""
