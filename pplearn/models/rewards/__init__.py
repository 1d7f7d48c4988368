"""A posterior over the mean reward in every cell of a log of one move and two players."""
