"""Diagnosis as the API and events show it."""
