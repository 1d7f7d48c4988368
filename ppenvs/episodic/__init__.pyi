from .campaigns import campaign as campaign
from .env import EpisodicEnv as EpisodicEnv
from .mdp import Mdp as Mdp
from .negotiations import negotiation as negotiation
from .recording import record as record
