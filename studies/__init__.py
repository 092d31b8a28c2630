"""Bundled collections, one TOML file for each effect."""
