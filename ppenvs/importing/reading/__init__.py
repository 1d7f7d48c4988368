"""Finds the wanted columns in a DataFrame or a file, and leaves their cells as they came."""
