"""The online learners, with their estimators and their test of the model class."""
