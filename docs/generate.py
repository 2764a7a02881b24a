"""Write the pages that come from the code: python docs/generate.py"""

import json
from pathlib import Path

import click
import msgspec

from usvm_cli.cli import usvm
from usvm_cli.cli.row_options import FOR_PREDICTION
from usvm_cli.files.model_format import ModelFile
from usvm_cli.files.source import ROW_OPTIONS
from usvm_cli.settings import DECLARED, format_value

FOLDER = Path(__file__).parent


def row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def commands():
    lines = [
        "# Commands and settings",
        "",
        "Generated from the code by `python docs/generate.py`.",
        "",
    ]
    for name, command in usvm.commands.items():
        context = click.Context(command, info_name=name)
        usage = " ".join(command.collect_usage_pieces(context))
        description = " ".join(command.help.split("\b")[0].split())
        lines += [f"## {name}", "", f"`usvm {name} {usage}`", "", description, ""]
        lines += [row("Option", "Meaning"), row("---", "---")]
        takes_settings = "config" in {option.name for option in command.params}
        # The weights of `evaluate` are not those of training, and have their own help.
        shared = ROW_OPTIONS if takes_settings else {*FOR_PREDICTION, "id"}
        for option in command.params:
            record = option.get_help_record(context)
            if (
                isinstance(option, click.Option)
                and record
                and not (takes_settings and option.name in DECLARED)
                and option.name not in shared
            ):
                lines.append(row(f"`{record[0]}`", " ".join(record[1].split())))
        lines.append("")
        row_flags = [f"`{each.opts[0]}`" for each in command.params if each.name in shared]
        if takes_settings:
            lines += [
                "It also takes the [settings](#settings) and the [row options](#row-options).",
                "",
            ]
        elif row_flags:
            lines += [
                f"It also takes these [row options](#row-options): {', '.join(row_flags)}.",
                "",
            ]
    lines += [
        "## Row options",
        "",
        "These say how to read a file's rows. Each is also a YAML key.",
        "",
    ]
    lines += [row("Option", "Meaning"), row("---", "---")]
    train = usvm.commands["train"]
    for option in train.params:
        if option.name in ROW_OPTIONS:
            flag, meaning = option.get_help_record(click.Context(train))
            lines.append(row(f"`{flag}`", " ".join(meaning.split())))
    lines.append("")
    lines += [
        "## Settings",
        "",
        "One name serves the flag, the YAML key, the Python argument and the model file.",
        "",
    ]
    lines += [row("Flag", "Value", "Meaning", "Default"), row(*["---"] * 4)]
    for declared in DECLARED.values():
        default = format_value(declared.default_in_words or declared.default)
        lines.append(
            row(
                ", ".join(f"`{one}`" for one in declared.flags),
                declared.expects,
                declared.meaning,
                default,
            )
        )
    return "\n".join(lines) + "\n"


def schema():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    found = msgspec.json.schema(ModelFile)
    settings = found["$defs"]["Settings"]
    settings["required"] = list(settings["properties"])
    return json.dumps(dialect | found, indent=1) + "\n"


PAGES = {"commands.md": commands, "model.schema.json": schema}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (FOLDER / page).write_text(make())
