"""The pages for people, teams, keys and the audit log."""
