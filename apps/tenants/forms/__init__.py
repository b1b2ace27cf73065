"""The forms for people, teams and keys, and the fields that every app shares."""
