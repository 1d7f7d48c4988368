"""Versioned datasets that are rebuilt anywhere from a recipe, and checked against a hash."""
