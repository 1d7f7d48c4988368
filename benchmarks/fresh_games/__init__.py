"""Zero-sum games of kinds that the suite lacks. ``unseen`` plays no part in tuning a learner."""
