"""OpenSpiel's games as ours, and our policies as OpenSpiel's. OpenSpiel is an optional extra."""

from ppenvs.exports.openspiel.games import from_openspiel
from ppenvs.exports.openspiel.policies import to_openspiel

__all__ = ["from_openspiel", "to_openspiel"]
