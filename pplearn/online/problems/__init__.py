"""Model classes as the learners read them, and those of one step: bandits and games."""
