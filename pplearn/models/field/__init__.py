"""The model of the best rival bid in a field log. ``ppenvs.policies.win_curve`` has its formula.

``evidence`` puts the log on the model's scale, ``terms`` chooses the regression's columns,
``bunches`` finds where rivals pile up, ``shape`` and ``likelihood`` give the objective,
``posterior`` climbs it, and ``rival`` puts these steps together. ``replay`` plays other
bids against the log, and ``bidders`` sees it from each logged bidder's seat.
"""
