"""What a training command was asked for, from its flags and its settings file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from usvm_cli.cli.report import Report
from usvm_cli.errors import InputError
from usvm_cli.files.source import SAID, Source
from usvm_cli.settings import Resources, Settings, assemble

if TYPE_CHECKING:
    from usvm_cli.data import Dataset
    from usvm_cli.formulations import Formulation

DEFAULT_CONFIG = "usvm.yaml"


@dataclass(frozen=True, slots=True)
class Request:
    source: Source
    universum: Sequence[str]
    config: str | None
    settings: Settings
    resources: Resources
    given: dict[str, Any]  # by a flag or the file
    typed: frozenset[str]  # by a flag

    fates: dict[str, str] = field(default_factory=dict)  # of a table's columns, once it is read

    @classmethod
    def of(
        cls,
        typed: dict[str, Any],
        said: dict[str, Any],
        data: str | None,
        universum: Sequence[str],
        config: str | None,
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
        source = Source(data, **{name: given[name] for name in SAID if name in given} | said)
        if not source.is_table:  # a settings file may serve tables too
            kept = ("weights", "groups", "label")[: 2 + source.is_array]
            source = Source(data, **{name: given[name] for name in kept if name in given} | said)
        request = cls(source, universum, config, *assemble(given | typed), given | typed, names)
        return request.for_model(request.settings.model)

    def for_model(self, model: str) -> Request:
        """With that model's own defaults."""
        from usvm_cli.data import as_written
        from usvm_cli.formulations import formulation_of

        settings = assemble(
            {"scale": "standard" if self.source.is_table else "none"}
            | self.given
            | {"model": model}
        )[0]
        formulation, source = formulation_of(settings), self.source
        # A settings file's `positive` may be meant for a classifier that shares the file.
        is_meant = "positive" in self.typed or "model" not in self.typed
        if not formulation.needs_labels and settings.positive is not None and is_meant:
            source = source._replace(outlier=as_written(settings.positive))
        return replace(self, source=source, settings=formulation.with_defaults(self.given))

    def needing_labels(self) -> Request:
        """For a search, which cannot judge a model of one class without labelled outliers."""
        return replace(self, source=self.source._replace(needs_outliers=True))

    @property
    def names_the_model(self) -> bool:
        """Whether the user has said what kind of labels these are, by a model or by their order."""
        source = self.source
        return bool(
            "model" in {*self.given, *self.typed}
            or source.ranks
            or source.label in source.categorical
        )

    def settings_for(self, data: Dataset) -> Settings:
        from usvm_cli.data import with_numbers
        from usvm_cli.formulations import formulation_of

        return formulation_of(with_numbers(self.settings, data.names)).with_defaults(
            self.given, data
        )

    @property
    def inputs(self) -> list[str]:
        return [*self.source.paths, *self.universum, *filter(None, [self.config])]

    def read(self, report: Report, candidates: Sequence[Settings]) -> Dataset:
        return self.read_each(report, candidates, [self.universum])[0]

    def read_each(
        self, report: Report, candidates: Sequence[Settings], universa: Sequence[Sequence[str]]
    ) -> list[Dataset]:
        """DATA with each universum, for settings that have been checked against them."""
        from usvm_cli.files import streams
        from usvm_cli.formulations import checks, formulation_for, formulation_of
        from usvm_cli.loading import lookalikes, training_rows
        from usvm_cli.solvers.engines import named

        def check(formulations: list[Formulation]) -> None:
            checks.refuse_impossible(*formulations)  # if some can be trained, a search goes on
            checks.refuse_idle(self.typed, formulations)

        for solver in {one.solver for one in candidates} - {"auto"}:
            named(solver)
        check(list(map(formulation_of, candidates)))  # before a long read, as far as can be known
        settings, progress = self.settings, partial(report.progress, "reading")
        # The label may only be there to name the neutral answer.
        has_other = any(universa) or settings.make_universum
        must_occur = not (settings.reject or (settings.three_way and has_other))
        with report.timing("read"):
            data, fates = training_rows.read_labelled(
                self.source, settings, must_occur, report.warning, progress
            )
            if not self.names_the_model:
                with streams.blaming(self.source.path):
                    lookalikes.refuse_amounts(data)
            self.fates.update(fates)
            datasets = [
                training_rows.add_universum(data, paths, report.warning) for paths in universa
            ]
        formulations = [formulation_for(data, one) for data in datasets for one in candidates]
        check(formulations)
        has_universum = not datasets[0].labelled.all() and datasets[0].outlier_label is None
        if has_universum and not any(one.takes_universum for one in formulations):
            report.warning("the universum is left out: this model takes none.")
        return datasets
