"""Refuses the flags of LIBSVM and UniverSVM that usvm lacks, and says what to use instead."""

from collections.abc import Callable
from typing import Any

import click

from usvm_cli.errors import InputError

# For each flag of those tools, the advice that its error gives.
_ADVICE = {
    "-C": "use --cost (scikit-learn's C) or --universum-cost (UniverSVM's -C)",
    "-e": "use --tolerance (LIBSVM's -e) or --epsilon (half the width of the universum's tube)",
    "-w": "write -w1 3 as --class-weight 1=3",
    "-v": "cross-validate with usvm compare --models svm --folds 5, or with usvm tune",
    "-b": "train with --probability, then predict with --probabilities",
    "-s": "-s 0 is the default, -s 2 is --model one-class and -s 3 is --model svr",
    "-n": "use --nu for one class, and --cost in place of nu-SVC and nu-SVR",
    "-p": "use --epsilon",
    "-G": "use --epsilon",
    "-M": "use --multiclass rest",
    "-T": "score a test file with usvm predict MODEL FILE",
    "-D": "write the scores with usvm predict MODEL FILE --scores -o OUT",
}


def foreign_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add each of those flags to a command, as a hidden option that only raises an error."""
    for index, flag in enumerate(_ADVICE):
        # A flag is refused with or without a value. The exception is -w, which must take a value,
        # or LIBSVM's -w-1 would be read as two flags.
        optional_value: dict[str, Any] = {}
        if flag != "-w":
            optional_value = {"is_flag": False, "flag_value": ""}
        add_option = click.option(
            flag,
            f"foreign_{index}",
            callback=_refuse,
            hidden=True,
            expose_value=False,
            is_eager=True,
            **optional_value,
        )
        command = add_option(command)
    return command


def _refuse(_context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        flag = option.opts[0]
        raise InputError(f"there is no {flag}; {_ADVICE[flag]}.")
