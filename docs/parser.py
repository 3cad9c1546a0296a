"""The command line's parser for the reference, with its examples as literal blocks."""

import textwrap

from splitbench.cli.main import build_parser


def documented():
    def mark_up(parser):
        parser.epilog = parser.epilog and "::\n\n" + textwrap.indent(parser.epilog, "  ")
        for action in parser._subparsers._group_actions if parser._subparsers else ():
            for command in action.choices.values():
                mark_up(command)
        return parser

    return mark_up(build_parser())
