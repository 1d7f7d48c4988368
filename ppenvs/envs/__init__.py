"""PettingZoo and Gymnasium views of a game, and the logger that records them."""
