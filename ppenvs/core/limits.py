"""The sizes past which ppenvs refuses its input. Each is set above what users bring."""

# Games

MOST_PLAYERS = 24
"""Seats in a game of the suite. Two axes a seat must stay within NumPy's 64."""
MOST_GRID_POINTS = 8192
"""Types or actions of one seat. A table over two such grids takes half a gigabyte."""
MOST_CONTEXTS = 10**6
"""Contexts that a game lists one by one. Beyond that, contexts are given as features."""
MOST_FEATURE_CONTEXTS = 2**52
"""Combinations of context features, so that their codes stay exact in a float64."""
MOST_SAMPLED_CONTEXTS = 2**20
"""Contexts that are sampled or listed from a game with features, each with tables of its own."""
MOST_SCANNED_CELLS = 2 * 10**8
"""Cells that are searched for a game's reward range, which takes a few seconds."""
MOST_RANK_ENTRIES = 2**25
"""Entries of a mechanism's table by rank, which take about ten seconds to fill: ten bidders with
390 levels of bid, or 24 with 113."""
MOST_TABULATED_CONTEXTS = 4096
"""Contexts of a mechanism whose rules follow the context, each with a table over bids."""
MOST_UNITS = 16
"""Units of a multi-unit auction."""
MOST_ISSUES = 8
"""Issues of a negotiation or fields of Blotto. More would leave their simplex barely covered."""
MOST_STRENGTH = 50
"""The largest tilt of types. The rarest type's odds are then e⁻¹⁰⁰, far from underflow."""
MOST_RISK_AVERSION = 0.99
"""At 1, every gain would be worth the same."""
LARGEST_TYPE = 1e15
"""A value or cost in a continuous auction: any sum of money, and far inside a float32's range."""
NARROWEST_SUPPORT = 1e-3
"""The width of a continuous bidder's types, alone and as a share of the highest type. A float32
observation then tells about ten thousand of them apart."""

# Games of several moves

MOST_STEPS = 8192
"""Steps in an episode: a clock over the finest grid. An observation has a block for each."""
MOST_EVENTS = 2**32
"""Combinations of a player's action and signals at one step, so that a history's number and its
next event fit in 64 bits together."""
MOST_OPENSPIEL_HISTORIES = 2**22
"""Histories of an imported OpenSpiel game, which take about a minute and two gigabytes to list."""
MOST_TABULATED_MOVES = 2**24
"""Moves in the table that stores a user's own or an imported game: some hundreds of megabytes."""

# Datasets and exports

MOST_EPISODES = 10**11
"""Episodes in one call of ``generate``: some hundreds of gigabytes."""
MOST_MINARI_EPISODES = 10**5
"""Episodes in a Minari export, which stores each as an HDF5 group of its own."""
MOST_EFG_LEAVES = 2**25
"""Leaves in an exported game tree, whose text then takes gigabytes."""

# Imports

MOST_FILE_BYTES = 2**30
"""The size of an imported file, which is read into memory whole."""
MOST_WORKBOOK_BYTES = 2**29
"""The size of an imported workbook once it is unzipped."""
MOST_IMPORTED_ROWS = 2 * 10**7
"""Rows of an imported table: about what a file of the largest size holds."""
MOST_IMPORTED_PLAYERS = 50
"""Players in one imported episode. More usually means that the episode key is wrong."""
MOST_FIELD_BIDDERS = 5000
"""Rows of one auction in a field log. Lotteries at a published floor draw up to a few thousand."""
MOST_DISTINCT_VALUES = 1000
"""Distinct values of an imported type or action. More call for bins."""
MOST_IMPORTED_VECTORS = 2048
"""Distinct imported types or bids of several parts. Every pair of two seats' bids is tried."""
LARGEST_NUMBER = 1e100
"""The size of a number in an imported table, so that squares and their sums stay finite."""
