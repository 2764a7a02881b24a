"""The flags of LIBSVM and UniverSVM that usvm spells otherwise, or lacks."""

from collections.abc import Callable
from typing import Any

import click

from usvm_cli.errors import InputError

_FOREIGN = {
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
    def refuse(_context: click.Context, option: click.Parameter, value: str | None) -> None:
        if value is not None:
            raise InputError(f"there is no {option.opts[0]}; {_FOREIGN[option.opts[0]]}.")

    hidden: dict[str, Any] = {"hidden": True, "expose_value": False, "is_eager": True}
    for place, flag in enumerate(_FOREIGN):
        # Were its value optional, -w-1 would be read as two flags.
        optional: dict[str, Any] = {} if flag == "-w" else {"is_flag": False, "flag_value": ""}
        command = click.option(flag, f"foreign_{place}", callback=refuse, **hidden | optional)(
            command
        )
    return command
