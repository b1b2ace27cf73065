"""Live matching, as the API and events show it."""
