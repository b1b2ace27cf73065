"""The steps between a history's table and its readings. `reader` runs them."""
