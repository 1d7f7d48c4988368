"""From a table of past episodes, as people save it, to a dataset.

``importer`` runs the steps in order:

1. ``reading`` finds the columns in a file of any format.
2. ``cleaning`` drops what is not data, and reads each cell as a number or a label.
3. ``episodes`` groups the rows, which may give groups of any size, and then seats the players.
4. ``screening`` stops at bids that are not bids, and ``repairs`` puts copies and seats right.
5. ``grids`` codes the columns, ``rewards`` pays them, and ``description`` writes the receipt.
"""
