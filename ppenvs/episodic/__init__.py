"""Environments of several steps an episode: a bidding campaign and a negotiation."""

import gymnasium
import lazy_loader

gymnasium.register("ppenvs/Campaign-v0", entry_point="ppenvs.episodic.campaigns:CampaignEnv")
gymnasium.register(
    "ppenvs/Negotiation-v0", entry_point="ppenvs.episodic.negotiations:NegotiationEnv"
)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
