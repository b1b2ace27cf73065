"""Recordings, diagnosis models and diagnoses."""
