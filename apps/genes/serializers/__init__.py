"""Gene tables and their curation, as the API and events show them."""
