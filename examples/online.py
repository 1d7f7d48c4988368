"""Start Dig-DEC from a log of past auctions. If the rival has changed, it notices and adapts."""

import gymnasium

import ppenvs
from pplearn import online

game = ppenvs.make_game("first_price", types=8, actions=8)
slopes = (0.25, 0.5, 0.75, 1.0)
rivals = [online.instances.linear_rival(game, 1, 0.0, slope, 0.1) for slope in slopes]
problem = online.one_shot(game, rivals)

log = ppenvs.generate(game, "online-log", episodes=1000, behavior=(None, rivals[0]), overwrite=True)

stories = {"The rival bids as in the log": 0, "The rival now bids far higher": 3}
for story, truth in stories.items():
    learner = online.DigDec(problem, rounds=500, log=log)
    env = gymnasium.make("ppenvs/FirstPrice-v0", types=8, actions=8, opponent=rivals[truth])
    env.reset(seed=0)
    profit = sum(learner.play(env) for _ in range(500))
    likeliest = slopes[learner.rho.argmax()]
    print(f"{story}: profit {profit:.1f}; the learner believes in slope {likeliest}")
