"""Choose the command, run it, and turn what it raises into an exit status."""

import argparse
import atexit
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from splitbench.cli.process import abandon_libraries, import_libraries
from splitbench.contract.errors import InputError, PluginError
from splitbench.execution.supervisor import supervise
from splitbench.report.render.escaping import encodable, printable
from splitbench.storage.files import INPUTS
from splitbench.storage.pipes import keep_between_attempts
from splitbench.storage.urls import public_word, without_secrets

#: Each is a module of this package with ``EXAMPLES``, ``add_arguments(parser)`` and ``run(args)``.
COMMANDS = {
    "leaderboard": "Rank methodologies on past experiments",
    "inspect": "Show how a corpus was read, and whether it is fit for the job",
    "alpha": "Trace relative performance as the training share α grows to 1",
    "power": "Say how many experiments a difference needs",
    "audit": "Say how many of today's launches did not help",
    "fit": "Fit a methodology, and write it as a model file or as SQL",
    "simulate": "Write a corpus with known true effects",
    "plugins": "List installed methodologies, performance functions and protocols",
    "new": "Start a plugin package",
    "verify": "Check plugins against their contract",
    "record": "Store scores as the baseline of a regression check",
    "check": "Compare today's scores with a record",
    "league": "Rank methodologies from their records alone",
    "h2h": "Design, analyse and compare head-to-head tests",
}

EXAMPLES = """\
examples:
  splitbench leaderboard demo             try it on a simulated corpus
  splitbench leaderboard tests.csv        rank every installed methodology
  splitbench leaderboard                  run the league in ./registry.toml
  splitbench h2h design history.csv       plan a test between two vendors
  splitbench COMMAND --help               options and examples of a command

exit status: 0 done, 1 a check failed, 2 bad input or usage, 3 a plugin failed"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_args: object, **_kwargs: object) -> None:
        from importlib.metadata import version

        print(f"splitbench {version('splitbench')}")
        parser.exit()


class _Once(argparse.Action):
    """Store a flag's one value. Of two different ones, either may be the one that was meant."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        first = vars(namespace).setdefault("_stored", {}).setdefault(self.dest, value)
        if repr(first) != repr(value):
            advice = "Join the conditions with AND" if self.dest == "where" else "Give it once"
            parser.error(f"{flag} was given twice, as {first} and {value}. {advice}.")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)
        self.register("action", "switch", argparse.BooleanOptionalAction)

    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))

    def format_help(self) -> str:
        return encodable(super().format_help(), sys.stdout.encoding or "utf-8")


def build_parser(commands: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """Return the parser, with the options of ``commands`` alone so that the rest never load."""
    plain = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="splitbench",
        description="Rank A/B testing methodologies on your own past experiments.",
        epilog=EXAMPLES,
        formatter_class=plain,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, job in COMMANDS.items():
        command = choices.add_parser(name, help=job, description=f"{job}.", formatter_class=plain)
        if name in commands:
            module = importlib.import_module(f"splitbench.cli.{name}")
            module.add_arguments(command)
            command.epilog = module.EXAMPLES
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser(words[:1]).parse_args(words or ["--help"])
    args.words = list(map(public_word, words))
    if "settle" in args:
        args.settle(args)
    INPUTS.clear()
    try:
        if args.command != "new":
            import_libraries()
        status: int = args.run(args)
        sys.stdout.flush()
    except (InputError, PluginError) as error:
        _say(str(error))
        return 2 if isinstance(error, InputError) else 3
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except MemoryError:
        _say("out of memory. Give it fewer rows, or a machine with more.")
        return 2
    except OSError as error:
        # Python flushes again at exit, which must not raise a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        place = f"{error.filename}: " if error.filename else ""
        _say(f"{place}{error.strerror or error}.")
        return 2
    return status


def _say(message: str) -> None:
    print(
        "splitbench:",
        "\n".join(map(printable, without_secrets(message).split("\n"))),
        file=sys.stderr,
    )


def entry() -> int:
    """The program's entry point."""
    # Threads that no command gains from would only spin. Workers inherit this too.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(abandon_libraries)  # the first to be registered runs last
    keep_between_attempts()
    return supervise(main)
