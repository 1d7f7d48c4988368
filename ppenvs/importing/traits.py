"""What a table of equal episodes cannot hold, and a field log can."""

import re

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


class IrregularLogError(ValueError):
    """A trait of field logs, such as groups of mixed sizes. Under auction rules it makes one."""
