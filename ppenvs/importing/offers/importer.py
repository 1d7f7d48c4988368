"""A table of offers as a log of ``bargaining``, which ``import_log(rules="bargaining")`` gives."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ppenvs.core import limits
from ppenvs.core.checks import Array, Json, choice, number, whole_number
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import STEPS, Header
from ppenvs.data.import_record import DeclaredRules
from ppenvs.data.step_rows import StepRows
from ppenvs.data.stored_stages import describe_protocol
from ppenvs.games.bargaining import SIDES, Bargaining
from ppenvs.importing.arguments import Bins, CellOptions, Columns, Cuts, FieldOptions, GridOptions
from ppenvs.importing.cleaning.rows import Cleaning, clean_rows
from ppenvs.importing.episodes.findings import Findings, header_details
from ppenvs.importing.grids.bins import bid_points, binned_grid, nearest_grid
from ppenvs.importing.grids.coding import cuts_for, encode, grid_codes
from ppenvs.importing.offers.talks import OfferColumns, Talks, arrange_talks, type_columns
from ppenvs.importing.reading.table import Table
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import listed

OFFER_RULES = "bargaining"
SETTINGS = ("rounds", "discount", "first", "offers")
UNUSED_ARGUMENTS = (
    *("context", "group_size", "action_values", "reward_range", "symmetric"),
    *("scale", "me", "price", "void"),
)

TYPE_LEVELS = 8
"""Each side's types, unless ``bins`` says otherwise. A log of thousands can fill no more."""
MOST_PRICE_LEVELS = 16
FEWEST_PRICE_LEVELS = 3
PLANNED_LEAVES = 300_000
"""Between those limits, there are as many prices as keep the tree to a fit of a few seconds."""


@dataclass(frozen=True)
class Terms:
    """The settings of ``bargaining`` that were declared for a table.

    Attributes:
        rounds: The most offers that were allowed, or None for the most that were made.
        discount: What each further offer multiplies the profits by.
        first: The side that opens, or None to go by the rows.
        offers: ``"alternating"`` or a side, or None to go by the rows.
    """

    rounds: int | None = None
    discount: float = 1.0
    first: str | None = None
    offers: str | None = None

    @classmethod
    def of(cls, settings: Mapping[str, object] | None) -> "Terms":
        """Check a user's ``settings``, and raise a ``ValueError`` for an unknown or wrong one."""
        given = {choice("setting", key, SETTINGS): value for key, value in (settings or {}).items()}
        rounds = given.get("rounds")
        first = given.get("first")
        offers = given.get("offers")
        return cls(
            None if rounds is None else whole_number("rounds", rounds),
            number("discount", given.get("discount", 1.0), 0, 1),
            None if first is None else choice("first", first, SIDES),
            None if offers is None else choice("offers", offers, ("alternating", *SIDES)),
        )

    def settled(self, talks: Talks) -> "Terms":
        """The terms with nothing left open, or a ``ValueError`` if the rows contradict them."""
        most = int(talks.offers.max())
        if self.rounds is not None and self.rounds < most:
            raise ValueError(f"rounds is {self.rounds}, but a negotiation has {most} offers")
        first = SIDES[talks.first]
        seen = "alternating" if talks.alternating else first
        if self.offers not in (None, seen) and (most > 1 or self.offers != "alternating"):
            raise ValueError(f"the setting offers is {self.offers}, but the rows show {seen}")
        return Terms(self.rounds or most, self.discount, first, self.offers or seen)


def offer_columns(
    columns: Columns, step: list[str], field: FieldOptions, options: GridOptions
) -> OfferColumns:
    """Check the arguments of ``import_log`` for a table of offers.

    Args:
        columns: The columns that were named for each role.
        step: The column that numbers the rows, if any.
        field: The arguments of a field log, of which ``date`` and ``won`` have a use.
        options: The other arguments.

    Returns:
        The columns.

    Raises:
        ValueError: If a column is lacking, or an argument is given that has no use.
    """
    given = vars(columns) | vars(field) | vars(options)
    for name in UNUSED_ARGUMENTS:
        if given[name]:
            raise ValueError(f"a table of offers takes no {name}; leave it out")
    actions = [*columns.actions, *filter(None, [field.won])]
    has_keys = columns.episode and len(columns.player) == 1 and len(step) <= 1
    if not has_keys or len(actions) != 2 or len(columns.types) not in (1, 2):
        raise ValueError(
            "a table of offers has a row an offer, and needs episode (the negotiation), player "
            "(seller or buyer), actions (the price, and whether it was accepted) and types (the "
            "seller's cost and the buyer's value)"
        )
    price, answer = actions
    (side,) = columns.player
    keys = columns.episode, step, field.date
    return OfferColumns(*keys, side, price, answer, columns.types, columns.cluster)


def offer_cleaning(cells: CellOptions, columns: OfferColumns) -> Cleaning:
    """How to treat the cells of a table of offers."""
    cleaning = Cleaning.asked(cells, columns.money, columns.money)
    return replace(
        cleaning, labels=[*cells.labels, columns.side, columns.answer], date=columns.date
    )


def import_offers(
    table: Table,
    columns: OfferColumns,
    cleaning: Cleaning,
    terms: Terms,
    options: GridOptions,
    drop_incomplete: bool,
) -> Dataset:
    """Turn a table of offers into a log.

    Args:
        table: The table as it was read.
        columns: The role of each column.
        cleaning: How to treat its cells.
        terms: The declared settings.
        options: The objective, the buyer's label and the bins.
        drop_incomplete: Whether to drop the negotiations that lack a type or a price.

    Returns:
        A log of several moves, in which seat 0 is the seller and seat 1 the buyer.

    Raises:
        ValueError: If the rows contradict each other or the settings.
    """
    bins, objective = options.bins, options.objective
    ledger = clean_rows(table, cleaning)
    talks = arrange_talks(ledger, columns, options.buyer, terms.first, drop_incomplete)
    _require_right_way_round(talks)

    settled = terms.settled(talks)
    titles = type_columns(columns.types)
    grids = [_type_grid(title, own, bins) for title, own in zip(titles, talks.types, strict=True)]
    rounds = settled.rounds or 1
    prices = _price_grid(talks, cuts_for(ledger.frame[columns.price], bins), rounds, grids)
    costs, values = grids
    protocol = Bargaining(
        costs, values, prices.values, rounds, str(settled.offers), SIDES[talks.first]
    )
    spec = _described(protocol, prices, objective)
    rewards = _rewards(talks, settled.discount, objective)
    rows = _rows(protocol, StepRows(spec), talks, prices, rewards)

    details = _details(ledger, columns, talks, terms, grids, prices, list(cleaning.where))
    return Dataset(Header(spec, None, details, STEPS, describe_protocol(protocol)), [rows])


def _last_prices(talks: Talks) -> Array:
    return talks.prices[np.arange(len(talks.prices)), talks.offers - 1]


def _require_right_way_round(talks: Talks) -> None:
    costs, values = talks.types[:, talks.accepted]
    prices = _last_prices(talks)[talks.accepted]
    both_lose = (prices < costs) & (prices > values)
    if 2 * both_lose.sum() > len(prices):
        raise ValueError(
            "most deals are at a loss to both sides, so the sides look swapped; give types as the "
            "seller's cost and then the buyer's value, and say who buys with buyer"
        )


def _type_grid(name: str, amounts: Array, bins: Bins) -> Grid:
    """The distinct amounts if they are few, and otherwise bins."""
    column = pd.Series(amounts, name=name)
    cuts = cuts_for(column, bins)
    return encode([column], TYPE_LEVELS if cuts is None else cuts, money=True)[0].grid


def _price_grid(talks: Talks, cuts: Cuts | None, rounds: int, types: list[Grid]) -> Grid:
    """The distinct offers if they are few, and otherwise points, of which the nearest counts."""
    offered = np.sort(talks.prices[~np.isnan(talks.prices)])
    if cuts is None:
        deals = len(types[0]) * len(types[1])
        affordable = int((PLANNED_LEAVES / 2 / deals) ** (1 / rounds))  # accepted, or not
        cuts = min(max(affordable, FEWEST_PRICE_LEVELS), MOST_PRICE_LEVELS)
    if not isinstance(cuts, int | np.integer):
        return binned_grid("the prices", offered, cuts, money=True)
    distinct = np.unique(offered)
    if len(distinct) <= whole_number("bins", cuts, 2, limits.MOST_DISTINCT_VALUES):
        return Grid(distinct)
    return nearest_grid(bid_points(offered, int(cuts), offered))


def _ends(grid: Grid) -> Array:
    points = grid.values if grid.edges is None else grid.edges
    return points[[0, -1]].astype(float)


def _profits(objective: str, prices: Array, costs: Array, values: Array) -> Array:
    """``[2, ...]``: the seller's and the buyer's reward for deals."""
    profits = np.array(np.broadcast_arrays(prices - costs, values - prices))
    return profits - profits[::-1] if objective == "relative" else profits


def _described(protocol: Bargaining, prices: Grid, objective: str) -> Spec:
    """The protocol's description, with the range of all that its grids can pay."""
    grids = [prices, *protocol.spec.types]
    corners = _profits(objective, *np.ix_(*map(_ends, grids)))
    ranges = tuple((min(float(own.min()), 0.0), max(float(own.max()), 0.0)) for own in corners)
    return replace(
        protocol.spec,
        reward_ranges=ranges,
        objective=objective,
        constant_sum=0.0 if objective == "relative" else None,
        deterministic=all(grid.edges is None for grid in grids),
    )


def _rewards(talks: Talks, discount: float, objective: str) -> Array:
    """``[2, N]``: each side's reward, from the amounts as they were logged."""
    profits = _profits(objective, _last_prices(talks), *talks.types)
    return np.where(talks.accepted, profits * discount ** (talks.offers - 1), 0.0)


def _rows(
    protocol: Bargaining, row_format: StepRows, talks: Talks, prices: Grid, rewards: Array
) -> pa.Table:
    """Play the negotiations under the protocol. One that stops early ends with a pass."""
    count, most = talks.prices.shape
    stride = 1 if protocol.alternating else 2  # steps from one offer to the next
    script = np.full((protocol.sizes.steps, count), protocol.passes)
    offered = ~np.isnan(talks.prices.T)
    script[::stride][:most][offered] = grid_codes(prices, talks.prices.T[offered])
    deals = np.flatnonzero(talks.accepted)
    script[stride * (talks.offers[deals] - 1) + 1, deals] = protocol.accepts

    pairs = zip(protocol.spec.types, talks.types, strict=True)
    at = protocol.start([grid_codes(grid, amounts) for grid, amounts in pairs])
    episodes = np.arange(count)
    steps = []
    while at.size:
        actions = np.full((len(SIDES), at.size), protocol.passes)
        actions[protocol.mover(at.step)] = script[at.step, episodes]
        move = protocol.apply(at, list(actions), np.zeros(at.size, np.intp))
        paid = np.where(move.done, rewards[:, episodes], 0.0)
        steps.append((episodes, [*row_format.codes(move), *paid]))
        episodes = episodes[~move.done]
        at = move.after.take(~move.done)

    rows = row_format.table_of_steps(steps, count)
    if talks.clusters is None:
        return rows
    clusters = talks.clusters[np.asarray(rows["episode"])]
    return rows.append_column("cluster", [clusters.astype(np.int32)])


def _details(
    ledger: Ledger,
    columns: OfferColumns,
    talks: Talks,
    terms: Terms,
    types: Sequence[Grid],
    prices: Grid,
    filters: list[str],
) -> Json:
    """The ``details`` of the header."""
    settled = terms.settled(talks)
    alternating = settled.offers == "alternating"
    who = "The sides take turns" if alternating else "One side makes every offer"
    ledger.notes += [
        f"{who}, and the {settled.first} opens. {int(talks.accepted.sum()):,} negotiations end in "
        f"a deal, which pays each side its profit times {settled.discount:g} for each "
        "earlier offer.",
        f"An offer counts as the nearest of {listed(f'{price:.10g}' for price in prices.values)}.",
    ]
    if terms.rounds is None:
        ledger.notes.append(
            f"The deadline is taken to be {settled.rounds} offer(s), the most that were made; "
            "the setting rounds gives the real one."
        )
    titles = type_columns(columns.types)
    seats = [f"the {side}" for side in SIDES]
    names = [f"{title} of {seat}" for title, seat in zip(titles, seats, strict=True)]
    receipt = ledger.receipt(len(talks.prices), seats, dict(zip(names, types, strict=True)))
    roles = Columns(
        context=[],
        types=titles,
        actions=[columns.price, columns.answer],
        reward=[],
        episode=columns.episode,
        player=[columns.side],
        cluster=columns.cluster,
        group_size=None,
    )
    is_binned = {"types": bool(receipt["bins"]), "actions": prices.edges is not None}
    binned = [role for role, has_bins in is_binned.items() if has_bins]
    found = Findings(["logged"] * len(SIDES), filters, binned=binned)
    return header_details(receipt, roles, found, DeclaredRules(OFFER_RULES, asdict(settled)))
