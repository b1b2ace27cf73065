"""Trained models and the versions of each grid's gene table."""
