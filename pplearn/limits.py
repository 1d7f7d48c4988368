"""The sizes past which pplearn refuses its input. Each is set above what users bring."""

# Offline learning

MOST_EQUILIBRIUM_ENTRIES = 2**20
"""Entries of one player's policy in an equilibrium of declared rules, which takes minutes."""
MOST_PROFIT_CELLS = 2**24
"""Cells of the reward table that a learner of profit estimates and holds several copies of."""
MOST_CRITIC_FEATURES = 4096
"""Features of a linear critic, whose square matrix is inverted."""

# Online learning

MOST_SEARCHED_MODELS = 256
"""Candidates in the search for a decision-estimation coefficient, which solves a game for each."""
MOST_MDP_FEATURES = 8
"""Features of the rewards of a Markov decision process. Its class grows exponentially in them."""
MOST_PLANNED_PATHS = 4096
"""Paths through a Markov decision process, all of which the planner lists."""

# Results

MOST_CSV_ENTRIES = 10**8
"""Entries of a policy's table that is written as a spreadsheet."""
MOST_SWEEP_CELLS = 10**6
"""Fits in one sweep, each of which is a row of its results."""
