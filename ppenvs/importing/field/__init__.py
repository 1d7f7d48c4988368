"""Field logs: real auctions with any number of bidders, in continuous money."""
