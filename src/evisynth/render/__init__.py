"""Blocks, and their rendering as terminal text, HTML, tables and figures."""
