"""Models of a log whose context is a vector of features, so that it seldom repeats."""
