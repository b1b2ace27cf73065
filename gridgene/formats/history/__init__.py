"""The steps between a history's table and its readings. `gridgene.formats.histories` runs them."""
