"""The one way to warn, which points at the user's line however deep the warning arises."""

import inspect
import warnings

PASSED_OVER = ("ppenvs", "pplearn", "contextlib", "functools")
"""The two packages, and the modules whose decorators stand between them and their callers."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning at the nearest line that is outside ppenvs and pplearn.

    Args:
        message: What to say.
        category: The class of the warning.
    """
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
