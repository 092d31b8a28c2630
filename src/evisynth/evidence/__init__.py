"""Verdicts, hypotheses and priors."""
