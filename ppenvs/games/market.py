"""The former home of ``copula``, until its last user has moved."""

from ppenvs.core.copula import copula

__all__ = ["copula"]
