"""The Django apps. Each may import those listed before it in the settings."""
