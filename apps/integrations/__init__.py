"""Webhooks, e-mail, asset risk and work orders."""
