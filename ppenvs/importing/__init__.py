"""From a table of past episodes, as people save it, to a dataset.

``importer`` chooses the kind of log. For one on grids, ``grid_importer`` runs these steps:

1. ``reading`` finds the columns in a file of any format.
2. ``cleaning`` drops what is not data, and reads each cell as a number or a label.
3. ``episodes`` groups the rows, which may give groups of any size, and then seats the players.
4. ``screening`` stops at bids that are not bids, and ``repairs`` puts copies and seats right.
5. ``grids`` codes the columns, ``rewards`` pays them, and ``description`` writes the receipt.

For a field log, ``field_importer`` reads and cleans in the same way, and then:

3. ``field_auctions`` groups the rows, and ``field_entries`` finds the user's own among them.
4. ``field_views`` decides which bids count, by the rules in ``field_bids``, and ``field_rivals``
   what they show of the best rival bid.
"""
