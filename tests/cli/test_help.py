"""The text of --help is complete, and is written in sentences."""

import click
import pytest
from click.testing import CliRunner

from usvm_cli.cli import usvm as commands


def top_help():
    """Return the top-level help as it is laid out for 80 columns, joined into one line."""
    return " ".join(CliRunner().invoke(commands, ["--help"], terminal_width=78).stdout.split())


def test_the_top_help_explains_the_universum_and_names_the_paper():
    assert "examples of neither class" in top_help()
    assert "Gao, Yang and Jing" in top_help()


@pytest.mark.parametrize("name", commands.commands)
def test_no_description_is_cut_off_in_the_list_of_commands(name):
    listing = top_help().partition("Commands:")[2]
    assert "..." not in listing
    assert f"{name} {commands.commands[name].short_help}" in listing


@pytest.mark.parametrize("name", commands.commands)
def test_each_flag_has_a_sentence_and_says_if_it_can_be_repeated(name):
    for option in commands.commands[name].params:
        if isinstance(option, click.Option) and not option.hidden:
            description = option.help.partition("  [default:")[0]
            assert description[0].isupper(), option.name
            assert description.endswith("."), option.name
            assert ("Can be repeated" in description) == option.multiple, option.name
