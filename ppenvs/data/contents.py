"""What is known of a dataset's shards together, kept up as shards are added one by one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ppenvs.data import inference
from ppenvs.data.provenance import Provenance
from ppenvs.data.shards import Shard


@dataclass(frozen=True)
class Contents:
    """Some shards of one game, and a summary that spares a writer from going through them.

    Attributes:
        shards: The shards, in order.
        provenance: The origin of all their rows, or None if there are no shards.
        examples: One shard for each set of columns and behaviour that occurs.
        next_episode: The first number past all their episodes' numbers.
    """

    shards: tuple[Shard, ...] = ()
    provenance: Provenance | None = None
    examples: Mapping[tuple[tuple[str, ...], str], Shard] = field(default_factory=dict)
    next_episode: int = 0

    def extended(self, shards: Sequence[Shard]) -> "Contents":
        """These contents, followed by more ``shards``."""
        if not shards:
            return self
        provenance = inference.of_shards(shards)
        if self.provenance is not None:
            provenance = Provenance.join([self.provenance, provenance])

        examples = dict(self.examples)
        distinct = {(shard.columns, id(shard.header)): shard for shard in shards}
        for shard in distinct.values():
            behavior = json.dumps(shard.header.details.get("behavior"))
            examples.setdefault((shard.columns, behavior), shard)
        next_episode = max(self.next_episode, *(shard.numbers.stop for shard in shards))
        return Contents((*self.shards, *shards), provenance, examples, next_episode)
