from .campaigns import campaign as campaign
from .env import EpisodicEnv as EpisodicEnv
from .game import mdp_game as mdp_game
from .mdp import Mdp as Mdp
from .negotiations import negotiation as negotiation
from .recording import record as record
