"""Logs with a fixed number of seats, whose columns go on grids."""
