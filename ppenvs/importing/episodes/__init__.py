"""Groups clean rows into episodes, and finds the copies among them."""
