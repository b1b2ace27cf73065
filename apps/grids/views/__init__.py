"""The pages of grids and their parts."""
