"""Tables of offers and counter-offers, as logs of ``bargaining``."""
