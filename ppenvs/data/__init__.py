"""Full-state datasets: their format, and how they are generated, written, read and counted."""
