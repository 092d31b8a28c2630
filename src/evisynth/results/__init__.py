"""Frozen results, each with the one view that turns it into blocks."""
