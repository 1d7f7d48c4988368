"""Games and datasets in the forms that other tools read."""
