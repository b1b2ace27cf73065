"""The demo: two utilities whose simulated grids keep reporting, degrading and failing."""
