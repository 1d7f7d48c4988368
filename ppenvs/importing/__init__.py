"""From a table of past episodes, as people save it, to a dataset."""
