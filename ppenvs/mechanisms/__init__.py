"""Who wins and who pays, given the bids."""
