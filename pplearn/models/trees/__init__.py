"""Models of a game of several moves: what a log shows of its odds, its rewards and its play."""
