"""The posterior over a zero-sum game of one move, and the estimates that come from it."""
