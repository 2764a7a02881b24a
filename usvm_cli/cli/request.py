"""What a training command was asked for, from its flags and its settings file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from usvm_cli.cli.report import Report
from usvm_cli.combinations import refuse_idle, refuse_impossible, takes_universum
from usvm_cli.errors import InputError
from usvm_cli.settings import Resources, Settings, assemble

if TYPE_CHECKING:
    from usvm_cli.dataset import Dataset

DEFAULT_CONFIG = "usvm.yaml"


@dataclass(frozen=True, slots=True)
class Request:
    data: str
    universum: Sequence[str]
    config: str | None
    settings: Settings
    resources: Resources
    given: dict[str, Any]  # by a flag or the file
    typed: frozenset[str]  # by a flag

    @classmethod
    def of(
        cls, typed: dict[str, Any], data: str | None, universum: Sequence[str], config: str | None
    ) -> Request:
        given: dict[str, Any] = {}
        if config is not None:
            from usvm_cli.files.config import read

            given = read(config)
        names = frozenset(typed) | ({"universum"} if universum else set())
        if data is None:
            data, universum = given.get("data"), universum or given.get("universum", ())
        if data is None:
            raise InputError(
                f"name a DATA file, or put `data: FILE` in {config or DEFAULT_CONFIG}."
            )
        return cls(data, universum, config, *assemble(given | typed), given | typed, names)

    @property
    def inputs(self) -> list[str]:
        return [self.data, *self.universum, *filter(None, [self.config])]

    def check(self, candidates: Sequence[Settings], data: Dataset | None = None) -> None:
        """Refuse what is impossible or has no effect, as far as is known without any `data`."""
        from usvm_cli.engines import named
        from usvm_cli.training import shape_of

        shapes = [None if data is None else shape_of(data, settings) for settings in candidates]
        faults = []
        for settings, shape in zip(candidates, shapes, strict=True):
            if settings.solver != "auto":
                named(settings.solver)
            try:
                refuse_impossible(settings, shape)
            except InputError as error:
                faults.append(error)
        if len(faults) == len(candidates):  # otherwise a search reports them, and goes on
            raise faults[0]
        refuse_idle(self.typed, list(zip(candidates, shapes, strict=True)))

    def read(self, report: Report, candidates: Sequence[Settings], check: bool = True) -> Dataset:
        """The training set, for settings that have been checked against it."""
        from usvm_cli.files import sources

        settings = self.settings
        if check:
            self.check(candidates)
        with report.timing("read"):
            # For a three-way model, the label may only be there to name the universum's rows.
            names_only = settings.three_way and bool(self.universum or settings.make_universum)
            data = sources.read_labelled(
                self.data,
                settings.universum_label,
                not names_only,
                report.notice,
                partial(report.progress, "reading"),
            )
            data = sources.add_universum(data, self.universum, report.notice)
        if check:
            self.check(candidates, data)
        if not data.labelled.all() and not any(
            takes_universum(one, len(data.classes)) for one in candidates
        ):
            report.notice(f"The universum in {self.config} is left out: this model takes none.")
        return data
