"""The words of titles, cells and messages."""

import re
from collections.abc import Iterable
from itertools import islice
from unicodedata import normalize

NO_BID = re.compile(
    r"\b(?:withdr[ae]wn?|void(?:ed)?|invalid|disqualified|non.?responsive|non.?compliant|irregular"
    r"|ineligible|superseded|declined|no.?(?:bid|response|quote)s?|did not bid|not submitted"
    r"|zurückgezogen|ausgeschlossen|retirée?|retirada|irrégulière)\b"
    r"|^(?:late(?: bid| submission)?|n/?b|dnb|dq|w/d|absent|excluded)\W*$|辞退|無効|失格|欠席",
    re.IGNORECASE,
)
"""Words with which tabulations mark a bid that was not made or did not count."""
STATUS_TITLE = re.compile(
    r"\b(status|remarks?|notes?|comments?|result|outcome|disposition|responsive(ness)?|valid(ity)?"
    r"|compliant|withdrawn|void|invalid|disqualified|superseded|bemerkung|statut)\b|備考|結果"
)
"""The titles, as ``words_of`` gives them, of the columns that are searched for void bids."""
LOT_TITLE = re.compile(r"(lot|package)( (no|nr|number|id))?")
"""Those of the columns that split a tender into auctions."""
AUCTION_TITLE = re.compile(
    r"(project|contract|tender|auction|sale|job|solicitation|proposal)( (no|nr|number|id|name))?"
)
"""Those of the columns that may name an auction."""
AWARD_TITLE = re.compile(r"(is |bid |bidder )?(awarded|award|won|winner|rank)( y n)?")
"""Those of the columns that may mark the winner, as "Yes" or as 1."""
MOST_PRINTED = 12
"""Items of a list that are printed, which fill about a line."""


def words_of(name: str) -> str:
    """A name such as ``WinningBid_1`` as lower-case words between spaces."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\W_]+", " ", spaced).lower().strip()


def plain_title(title: object) -> str:
    """A column's title without what people vary: letter case, spacing and underscores."""
    text = normalize("NFKC", str(title)).replace("\ufeff", "").replace("_", " ")
    return " ".join(text.split()).casefold()


def listed(items: Iterable[object], most: int = MOST_PRINTED) -> str:
    """The first ``most`` items, with commas between them and dots for any others."""
    words = list(map(str, islice(items, most + 1)))
    return ", ".join(words[:most] + ["..."] * (len(words) > most))
