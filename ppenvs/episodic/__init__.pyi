from .campaigns import campaign as campaign
from .env import EpisodicEnv as EpisodicEnv
from .env import record as record
from .mdp import Mdp as Mdp
from .negotiations import negotiation as negotiation
