"""Linear mixed models for trial data."""
