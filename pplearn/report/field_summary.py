"""What is said of a field log and its bid function, the same in a terminal and on a page."""

from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array, printable
from ppenvs.core.contracts import Contracts
from ppenvs.data.field import FieldLog
from ppenvs.policies.bid_function import LONG_SHOT, BidFunction
from pplearn.claims import Assumption
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.review import Review
from pplearn.offline.field import FieldSetting
from pplearn.offline.field_trials import BackTest, Earnings, back_test, bidder_gains
from pplearn.offline.fitting import Result
from pplearn.report.field_guide import Guide, recent_contracts
from pplearn.report.names import Names, yours
from pplearn.report.numbers import Format, chance, percent
from pplearn.report.sections import (
    CLEAR_LEAD,
    EARNED,
    TRUST,
    money_format,
    one_made,
    truthful_advice,
    usual_markup,
)
from pplearn.report.text import Block, Row, how_many

MOST_BIDDERS = 20  # that are listed, which fill a screen
MISLEADING = (Assumption.UNSELECTED, Assumption.INFORMATIVE_BIDS)
"""Where one of these fails, the bids are wrong, and not only their bound."""
EACH_BIDDER = "What each bidder could have gained"
EACH_CONTRACT = (
    "Each contract has its own best bid, which pplearn bid works out from a spreadsheet."
)


def describe_field(log: FieldLog) -> dict[str, object]:
    """The plain facts about ``log``, by name."""
    terms, contracts = log.terms, log.contracts
    facts: dict[str, object] = {"rules": terms.rules, "episodes": len(log)}
    takes_part = bool(np.isfinite(log.own_bids).any())
    facts["bidder"] = terms.me or ("you" if takes_part else "one more bidder")
    if log.dates is not None:
        is_date = log.dates.dtype.kind == "M"
        ends = log.dates[[0, -1]]
        facts["first_and_last_date"] = ends.astype("datetime64[D]").astype(str) if is_date else ends
    if np.isfinite(contracts.sizes).any():
        facts["least_median_and_greatest_size"] = np.nanquantile(contracts.sizes, [0, 0.5, 1])
    facts["covariates"] = [*terms.numbers, *terms.labels]
    facts["with_the_best_rival_bid"] = int((log.seen & np.isfinite(log.rival_low)).sum())
    facts["with_no_rival"] = int((log.seen & np.isinf(log.rival_low)).sum())
    facts["with_own_cost_or_value"] = int(np.isfinite(contracts.types).sum())
    facts["with_own_bid"] = int(np.isfinite(log.own_bids).sum())
    return facts


class FieldSummary:
    """The findings of one fit. The back-test is run when it is first needed.

    Args:
        result: The fit of a field log.
    """

    def __init__(self, result: Result) -> None:
        self.result = result
        self.policy = cast(BidFunction, result.policy)
        self.setting = FieldSetting.of(result.task)
        self.log = self.setting.facts.log
        self.names = Names.of(result)
        if self.setting.rule:  # which stands in for any column of types
            self.names = replace(self.names, type=self.policy.type_word)

    @classmethod
    def of(cls, result: Result) -> "FieldSummary":
        """The one summary of ``result``."""
        shared = result.task.shared
        if "field summary" not in shared:
            shared["field summary"] = cls(result)
        return cast(FieldSummary, shared["field summary"])

    @cached_property
    def back_test(self) -> BackTest | None:
        """The back-test, if the log is long enough."""
        return back_test(self.result)

    @cached_property
    def bidders(self) -> pd.DataFrame | None:
        """What a best response would have added for each bidder, if their types are logged."""
        return bidder_gains(self.result)

    @cached_property
    def money(self) -> Format:
        """The one format of profits, which suits that of a single auction."""
        test = self.back_test
        tried = [test.learned.profit / test.latest] if test and test.learned else []
        return money_format(self.result, *tried)

    @property
    def heading(self) -> str:
        """Whom the findings are for."""
        me = self.names.who
        return "What to bid" if me is None else f"What {printable(me)} should bid"

    @property
    def title(self) -> str:
        """The heading, with the size of the log."""
        return f"{self.heading}, from {how_many(len(self.log), 'logged auction')}"

    @cached_property
    def guide(self) -> Guide:
        """The usual bid over a range of costs or values."""
        return Guide.of(self.policy, self.setting)

    def guide_rows(self) -> list[Row]:
        """The guide as a table."""
        return self.guide.rows(self.names)

    @cached_property
    def _recent_bids(self) -> tuple[Contracts, Array, Array]:
        """The recent contracts with a type, the bids on them, and the chance that each wins."""
        contracts = recent_contracts(self.setting.priced(self.log), self.policy)
        bids = self.policy.bids_on(contracts)
        return contracts, bids, self.policy.chances_on(contracts, bids)

    def assumption(self) -> str:
        """A sentence on the rule that stands in for the bidder's types, if there is one."""
        rule = self.setting.rule
        return f"This holds {rule.words(self.policy)}." if rule else ""

    def _example(self) -> str:
        """The advice at one type, for a log that has none."""
        opening = f"The best bid depends on {yours(self.names.type)}, which the log does not have."
        rows = [row for row in self.guide_rows() if row["markup"]]
        if not rows:
            return opening
        own, bid, _, wins = rows[len(rows) // 2].values()
        return f"{opening} If it is {own}, bid about {bid}, which wins {wins} of the time."

    def headline(self) -> str:
        """The usual markup and chance of winning, in a few sentences."""
        if self.policy.payments.truthful:
            return truthful_advice(self.names)
        contracts, bids, chances = self._recent_bids
        if not len(contracts):
            return self._example()
        stays_out = np.isnan(bids).mean()
        if stays_out == 1:
            return "Stay out of auctions like these: no bid is expected to earn anything."
        with np.errstate(divide="ignore"):
            sentences = [usual_markup(self.names, bids / contracts.types - 1)]
        sentences.append(f"Expect to win {chance(chances.mean())} of all auctions.")
        if stays_out >= 0.005:
            sentences.append(f"Stay out of {chance(stays_out)}, where no bid would pay.")
        return " ".join(sentences)

    @cached_property
    def _misleading(self) -> list[str]:
        review = Review.of(self.result.task)
        return list(filter(None, (violation(review, {each}) for each in MISLEADING)))

    def warnings(self) -> list[str]:
        """What is so wrong with the log or its import that the bids should not be used."""
        if self.policy.payments.truthful:
            return []
        warnings = [f"Do not rely on these bids. {finding}" for finding in self._misleading]
        _, _, chances = self._recent_bids
        if len(chances) and chances.mean() < LONG_SHOT:
            rules = self.log.terms.rules
            rule = ", and the rule is a share, such as 0.85" if self.setting.rule else ""
            warnings.append(
                f"These bids would hardly ever win. Check that the rules are {rules}, "
                f"and that {yours(self.names.type)} is in the units of the bids{rule}."
            )
        return warnings

    def recommendation(self) -> list[Block]:
        """What to bid."""
        advice = f"{self.headline()} {self.assumption()}".strip()
        return [*self.warnings(), advice, self.guide_rows(), EACH_CONTRACT]

    def _comparison(self, name: str, learned: Earnings, other: Earnings) -> str:
        gain = learned.profit - other.profit
        if not gain:
            return f"The learned bids earned the same as {name}."
        share = f" ({abs(gain) / other.profit:,.0%})" if other.profit > 0 else ""
        words = f"{self.money.total(abs(gain))}{share} {'more' if gain > 0 else 'less'} than {name}"
        luck = ", which may be luck" if abs(gain) < CLEAR_LEAD * other.standard_error else ""
        sentence = f"The learned bids earned {words}{luck}."
        unnamed = "in row" if self.result.task.data.provenance.imports else "number"
        key = printable(f"{' / '.join(self.log.terms.episode) or unnamed} {other.key}")
        return sentence + one_made(f"One contract, {key},", other.key_share)

    def _alternatives(self) -> dict[str, Earnings]:
        """What the back-test's other ways of bidding earned, by their names."""
        test, facts = self.back_test, self.setting.facts
        if test is None or test.flat is None or test.flat_markup is None:
            return {}
        others = {}
        if test.made is not None:
            takes_part = np.isfinite(self.log.own_bids).any()
            at = (
                "" if facts.stands_in and not self.setting.rule else f" at {yours(self.names.type)}"
            )
            others["your own bids" if takes_part else f"an average logged bidder{at}"] = test.made
        return others | {f"the best flat markup ({percent(test.flat_markup)})": test.flat}

    def totals(self) -> dict[str, str]:
        """The profit of each way of bidding in the back-test, by a phrase that says what it is."""
        test = self.back_test
        if test is None or test.learned is None:
            return {}
        totals = {}
        for name, each in ({"the learned bids": test.learned} | self._alternatives()).items():
            won = f"{each.wins:,.0f} of {how_many(test.latest, 'auction')}"
            totals[f"profit for {name}, winning {won}"] = self.money.total(each.profit)
        return totals

    def earnings(self) -> list[Block]:
        """What the bids would have earned, against what was earned."""
        test, word, facts = self.back_test, self.policy.type_word, self.setting.facts
        if test is None:
            return ["The log is too short to try the bids on its latest auctions."]
        if test.learned is None or test.flat is None or test.flat_markup is None:
            return [
                f"Profit cannot be worked out without your {word}s. To see it, give a rule for "
                f"them with --{word}-rule (cost_rule in Python)."
            ]
        order = "latest" if self.log.dates is not None else "file's last"
        opening = (
            f"The bids were learned again from {test.earlier:,} earlier auctions, and tried on the "
            f"{order} {test.latest:,} against the rivals' logged bids"
        )
        if self.setting.rule:
            opening += f", {self.setting.rule.words(self.policy)}"
        elif facts.stands_in:
            opening += f", for one more bidder with {word}s drawn like the logged bidders'"
        others = self._alternatives()
        rows: list[Row] = [
            {
                "bids": name,
                "profit": self.money.total(each.profit),
                "auctions won": f"{each.wins:,.0f}",
            }
            for name, each in ({"the learned bids": test.learned} | others).items()
        ]
        opening += "."
        if len(self.setting.priced(self.log)) < len(self.log):
            opening += f" An auction with no {word} was not tried."
        blocks: list[Block] = [opening, rows]
        blocks += [self._comparison(name, test.learned, each) for name, each in others.items()]
        if test.modelled:
            blocks.append(
                "The log does not always show whether another bid would have won. There the model "
                "decides, which favours the bids that were learned from it."
            )
        return blocks

    def trust(self) -> list[Block]:
        """How far to trust the bids."""
        certificate, estimate = self.result.certificate, self.result.estimate
        blocks: list[Block] = [str(certificate)]
        if estimate:
            blocks.append(str(estimate))
        if not certificate.trivial:
            blocks.append(certificate.assumptions)
        return [*blocks, *self.caveats()]

    def caveats(self) -> list[str]:
        """What else bears on trust: limits on the bids, and how well the chances were foretold."""
        blocks = []
        if np.isfinite(self.policy.widest_margin) and not self.policy.payments.truthful:
            blocks.append("For safety, no bid asks for a wider margin than you usually did.")
        if self.setting.times is not None:
            blocks.append("The rivals' bids have drifted, so the advice follows the latest ones.")
        if not self.log.seen.any() and not self._misleading:
            blocks.append(
                "The log has only wins and losses. If your bids followed something that it lacks "
                "and that the rivals saw too, the advised margins are too high."
            )
        calibration = self.back_test.calibration if self.back_test else None
        if calibration:
            blocks.append(
                "On the latest auctions, the predicted chances of winning were off by "
                f"{how_many(round(100 * calibration.error), 'percentage point')} on average."
            )
        return blocks

    def each_bidder(self) -> list[Block]:
        """What a best response would have added for each bidder, if their types are logged."""
        if self.bidders is None:
            return []
        rows: list[Row] = [
            {
                "bidder": row.bidder or "all",
                "bids": row.bids,
                "earned": self.money(row.earned),
                "best response": self.money(row.best_response),
                "gain": self.money(row.gain),
                "its standard error": self.money(row.standard_error) if row.bids > 1 else None,
            }
            for row in self.bidders.head(MOST_BIDDERS).itertuples()
        ]
        text = "Profit a bid, as logged and with a best response to the other bidders' logged bids."
        entries = self.log.entries
        if entries is not None and np.isnan(entries.bids).all():
            word = self.policy.type_word
            text += f" The log has only prices, so the keenest {word} is taken to have won."
        if len(self.bidders) > MOST_BIDDERS:
            text += f" These are the {MOST_BIDDERS} busiest of {len(self.bidders):,} bidders."
        return [text, rows]

    def sections(self) -> dict[str, list[Block]]:
        """Everything, under headings, in the order in which a bidder needs it."""
        sections = {
            "What to bid": self.recommendation(),
            EARNED: self.earnings(),
            TRUST: self.trust(),
            EACH_BIDDER: self.each_bidder(),
        }
        return {heading: blocks for heading, blocks in sections.items() if blocks}
