"""One module for each format of the store. Its revision is the number of the format."""
