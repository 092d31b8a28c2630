"""Bundled collections, one folder for each effect."""
