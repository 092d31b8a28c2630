"""Meta-analysis: exact Bayesian, classical and sampled."""
