"""What a log shows of itself: the statistical tests behind ``guarantees/assumptions.py``."""
