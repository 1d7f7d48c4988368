"""The parts of the learners in ``pplearn.offline.profit``, which care about a player's own reward."""
