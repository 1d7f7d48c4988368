"""What a log proves about a policy, on which assumptions, and what it would take to prove more."""
