"""Models of the game behind a log. ``interfaces`` says what each one offers."""
