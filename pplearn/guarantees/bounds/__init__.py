"""A ``Certifier`` for each kind of bound, and the inequalities that they rest on."""
