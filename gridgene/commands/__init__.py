"""The commands that need no database. Each module exports a click `command`."""
