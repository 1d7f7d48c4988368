"""``pplearn evaluate``."""

from argparse import ArgumentParser, Namespace

import ppenvs
from pplearn.cli import options
from pplearn.cli.output import Output, listing, table
from pplearn.evaluation.scoring import evaluate


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", help="a game's name, or a generated dataset's folder or id")
    parser.add_argument("policy", help="a saved policy")
    parser.add_argument("--player", type=int, help="default: the policy's own seat")
    parser.add_argument(
        "--opponents", nargs="+", metavar="POLICY", help="a policy file or 'uniform' for each rival"
    )
    parser.add_argument("--by-context", action="store_true", help="also score each context")
    options.add_game_options(parser)


def run(args: Namespace) -> Output:
    policy = ppenvs.load_policy(args.policy)
    _, types, actions = policy.spec.policy_shape(policy.player)
    game = options.chosen_game(args, types=types, actions=actions, objective=policy.spec.objective)
    report = evaluate(game, policy, args.player, options.policies(args.opponents))
    facts = {"game": game.name, "objective": game.objective} | report.to_dict()
    if not args.by_context:
        return Output(facts, listing(facts))
    columns = {"context": report.game.context_values} | report.by_context
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return Output(facts | {"by_context": rows}, f"{listing(facts)}\n\n{table(rows)}")
