"""Games with a public context and private types, their environments, and full-state datasets."""

import lazy_loader

import ppenvs.episodic
import ppenvs.games  # noqa: F401 (registers the environments)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
