"""What every app builds on: the bases of pages and endpoints, scoping, charts and template tags."""
