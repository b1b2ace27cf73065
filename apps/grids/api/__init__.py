"""The endpoints of grids and their parts."""
