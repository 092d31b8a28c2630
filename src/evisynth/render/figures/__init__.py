"""Functions that draw on a matplotlib figure; importing them does not load matplotlib."""
