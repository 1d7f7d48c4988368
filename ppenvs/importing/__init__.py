"""From a table of past episodes, as people save it, to a dataset.

``importer`` checks the ``arguments`` and chooses the kind of log. Every kind goes through these:

1. ``reading`` finds the columns in a file of any format.
2. ``cleaning`` drops what is not data, and reads each cell as a number or a label.
3. ``episodes`` groups the rows, and finds copies.

The ``importer`` of ``grids``, ``field`` or ``offers`` runs those steps and then its own. A row that
is dropped on the way goes on the ``receipt``.
"""
