"""The `review` subcommand."""

from argparse import Namespace
from pathlib import Path

from ...core.errors import InputError
from ..console import EXIT_SUCCESS
from ..options import Subparsers

_ACTION_HELP = {
    "accept": "use these flagged cases in analyses",
    "exclude": "never use these cases; needs --reason",
    "correct": "do not use these cases until their input is corrected",
    "clear": "withdraw the decision on these cases",
}


def register_command(subparsers: Subparsers) -> None:
    """Add `review` and its arguments."""
    summary = "list a batch's flagged cases, or accept, exclude or correct some"
    parser = subparsers.add_parser("review", help=summary, description=summary)
    parser.set_defaults(handler=run_review_command)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the output of batch")
    group = parser.add_mutually_exclusive_group()
    for action, help_text in _ACTION_HELP.items():
        group.add_argument(f"--{action}", nargs="+", default=(), metavar="CASE", help=help_text)
    parser.add_argument("--reason", default="", metavar="TEXT", help="stored with the decision")


def run_review_command(options: Namespace) -> int:
    """Store the given decisions, then print every flagged or reviewed case."""
    from ...annotation.review import Decision
    from ...annotation.reviewed_cases import read_reviewed_cases

    cases = {case.name: case for case in read_reviewed_cases(options.results)}
    decisions = {
        name: Decision.from_text(name, "" if action == "clear" else action, options.reason)
        for action in _ACTION_HELP
        for name in getattr(options, action)
    }
    # All are checked first, so that a mistyped name changes nothing.
    for name, decision in decisions.items():
        if name not in cases:
            raise InputError(
                f"The batch has no case {name!r}. Use the name of the case's directory.",
                code="unknown_case",
                path=options.results,
            )
        cases[name].check_decision(decision)
    for name, decision in decisions.items():
        cases[name] = cases[name].store_decision(decision)
    listed_cases = [case for case in cases.values() if case.is_listed_for_review]
    for case in listed_cases:
        status = ": ".join(filter(None, case.review.decision)) or "not reviewed"
        lapse = " (lapsed)" if case.has_lapsed_decision else ""
        print(f"{case.name}: {case.row['verdict']}; {status}{lapse}")
        if messages := case.row.get("messages"):
            print(f"  {messages}")
    print(f"{len(listed_cases)} of {len(cases)} cases are flagged or reviewed.")
    return EXIT_SUCCESS
