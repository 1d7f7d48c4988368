"""Drops the rows that are not data, and reads each cell as a number, a label or a date."""
