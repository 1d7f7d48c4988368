"""The sizes past which pplearn refuses its input. Each is set above what users bring."""

# Offline learning

MOST_EQUILIBRIUM_ENTRIES = 2**20
"""Entries of one player's policy in an equilibrium of declared rules, which takes minutes."""
MOST_PROFIT_CELLS = 2**24
"""Cells of the reward table that a learner of profit estimates and holds several copies of."""
MOST_FEATURE_LOGITS = 2**13
"""Pairs of a type and an action in a policy on feature contexts, once fine grids of numbers are
thinned. Each is an output of a network, whose training then takes half a minute."""
MOST_FEATURE_CELLS = 2**19
"""Cells of one feature context's table of profits, of which a hundred or more are held."""
MOST_CRITIC_FEATURES = 4096
"""Features of a linear critic, whose square matrix is inverted."""
FEWEST_FIELD_AUCTIONS = 10
"""Auctions of a field log that show something of the rivals' bids. Fewer hardly give a spread."""
MOST_FIELD_COVARIATES = 50
"""Covariates of a field log. A number makes six columns, and time grows with their square."""

# Online learning

MOST_SEARCHED_INFOSETS = 256
"""Infosets in the search over ρ for a decision-estimation coefficient, each with a solve."""
MOST_HYBRID_FEATURES = 8
"""Reward features d of a hybrid Markov decision process. A transition table gives 2**d models."""
MOST_MDP_POLICIES = 128
"""Deterministic policies that are listed as arms. Past this a hybrid MDP is refused, and a
stochastic one keeps only the policies that are optimal in some model."""
MOST_TRAJECTORIES = 4096
"""Sequences of states that one policy of an MDP can visit, each listed as an outcome."""
MOST_ONLINE_ROUNDS = 10**12
"""Rounds that an online learner plans for. Its tolerance, about 1/rounds, nears rounding."""
MOST_ONLINE_POLICY_CONTEXTS = 2**14
"""Contexts times types in an online learner's policy, each of which takes a solve."""
MOST_WARM_START_EPISODES = 10**7
"""Episodes in the log that a comparison of online learners draws, in memory, for each run."""

# Results

MOST_CSV_ENTRIES = 10**8
"""Entries of a policy's table that is written as a spreadsheet."""
MOST_SWEEP_CELLS = 10**6
"""Fits in one sweep, each of which is a row of its results."""
