"""The profiles of policies to log next, for each kind of bound."""
