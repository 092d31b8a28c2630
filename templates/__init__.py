"""Jinja2 templates, styles and scripts for the HTML reports."""
