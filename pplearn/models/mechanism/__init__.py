"""A mechanism learned from a log that does not name its rules.

With private values, reward = type · allocation(bids) − payment(bids), and in the mechanisms that
markets run both functions are linear between the places where one sum of bids overtakes another.
``tree`` fits such functions, ``seats`` fits and checks one for each seat, ``placing`` allows for
budgets and absent bidders, ``priors`` learns how the types go together, ``reach`` says whether
a fit may be trusted beyond the log, ``model`` makes a game of them, and ``learning`` leads the
search.
"""
