"""Best responses and equilibria of auctions with continuous types and bids.

One code serves sales and tenders by working in signed amounts. A *score* is a bid, or minus an
ask, so the highest wins. A *worth* is a value, or minus a cost. The *floor* is the least score
that can win. See ``docs/continuous-method.md`` for the methods.
"""
