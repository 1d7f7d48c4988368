"""Self-contained HTML reports, and the tables and figures in them."""
