"""Each figure, laid out as drawings for any width."""
