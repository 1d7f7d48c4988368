"""Reading saved policies."""

import zipfile
import zlib
from pkgutil import resolve_name

from ppenvs.core.files import PathLike
from ppenvs.core.spec import Spec
from ppenvs.policies.archive import read_archive
from ppenvs.policies.base import Policy

KINDS = {
    "table": "ppenvs.policies.table:TablePolicy",
    "uniform": "ppenvs.policies.table:UniformPolicy",
    "network": "ppenvs.policies.network:NetworkPolicy",
    "features": "ppenvs.policies.features:FeaturePolicy",
    "capped": "ppenvs.policies.capped:CappedPolicy",
    "bid_function": "ppenvs.policies.bid_function:BidFunction",
    "bid_schedule": "ppenvs.policies.bid_schedule:BidSchedule",
    "truthful": "ppenvs.policies.truthful:TruthfulPolicy",
    "tree": "ppenvs.policies.staged:TreePolicy",
    "markov_mixture": "ppenvs.policies.mixture:MarkovMixture",
    "staged_uniform": "ppenvs.policies.staged:StagedUniformPolicy",
}
"""The class of each ``Policy.kind``. It is rebuilt as ``cls(spec, player, **arrays)``."""

DAMAGE = (ValueError, TypeError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error)
"""What reading a damaged archive can raise."""


def load_policy(path: PathLike) -> Policy:
    """Read a policy that ``Policy.save`` wrote.

    Args:
        path: The file.

    Returns:
        The policy, of the kind that was saved.

    Raises:
        ValueError: The file is damaged, is not a policy, or is of a newer format.
        OSError: The file cannot be opened.
    """
    with open(path, "rb") as file:
        try:
            header, arrays = read_archive(file)
            kind = resolve_name(KINDS[header["kind"]])
            policy: Policy = kind(Spec.from_json(header["spec"]), header["player"], **arrays)
            return policy.made_for(header["game"], header.get("fingerprint"))
        except KeyError as error:
            raise ValueError(f"{path} is not a readable policy: it has no {error}") from None
        except DAMAGE as error:
            raise ValueError(f"{path} is not a readable policy: {error}") from None
