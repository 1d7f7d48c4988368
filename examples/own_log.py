"""From a spreadsheet of past auctions to a bidding policy.

Writes auctions.csv, policy.csv and report.html.
"""

import numpy as np
import pandas as pd

import ppenvs
import pplearn

# A stand-in for your own file: 2,000 first-price auctions, in which three firms bid 80 to 95% of
# their value.
rng = np.random.default_rng(0)
log = pd.DataFrame({"auction": np.arange(6000) // 3, "firm": ["Alder", "Birch", "Cedar"] * 2000})
log["value"] = rng.uniform(0, 500, len(log)).round(2)
log["bid"] = (log["value"] * rng.uniform(0.8, 0.95, len(log))).round(2)
log.to_csv("auctions.csv", index=False)

data = ppenvs.import_log(
    "auctions.csv",
    episode="auction",
    player="firm",
    types="value",
    actions="bid",
    rules="first_price",
    bins=16,
)
result = pplearn.fit(data, method="best_response", player=0)  # Alder's seat
print(result.certificate)
print(result.estimate)
likeliest = result.policy.probabilities(type=420).argmax()
print("With a value of 420, bid", data.action_values[0][likeliest])

pplearn.write_policy_csv(result, "policy.csv")
pplearn.log_page(result).save("report.html")
