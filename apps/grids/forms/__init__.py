"""The forms of grids and their parts."""
