"""Power, precision and sample size."""
