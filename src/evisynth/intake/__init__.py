"""Users' files and reported statistics."""
