"""What a training command was asked for, from its flags and its settings file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from usvm_cli.cli.report import Report
from usvm_cli.errors import InputError
from usvm_cli.files.source import ROW_OPTIONS, Source
from usvm_cli.settings import Requested, Resources, resources_of
from usvm_cli.words import format_label

if TYPE_CHECKING:
    from usvm_cli.data import Dataset
    from usvm_cli.formulations import Formulation

DEFAULT_CONFIG = "usvm.yaml"


@dataclass(frozen=True, slots=True)
class Request:
    source: Source
    universum: Sequence[str]
    config: str | None
    requested: Requested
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
        source = Source(data, **{name: given[name] for name in ROW_OPTIONS if name in given} | said)
        if not source.is_table:  # a settings file may serve tables too
            kept = ("weights", "groups", "label")[: 2 + source.is_array]
            source = Source(data, **{name: given[name] for name in kept if name in given} | said)
        given |= typed
        request = cls(source, universum, config, Requested(), resources_of(given), given, names)
        return request.for_model(Requested.of(given)["model"])

    def for_model(self, model: str) -> Request:
        """Return the request for that model, with the model's own defaults."""
        from usvm_cli.formulations import formulation_of

        requested = Requested.of(self.given).but(model=model)
        formulation, source = formulation_of(requested.outline), self.source
        # A settings file's `positive` may be meant for a classifier that shares the file.
        is_meant = "positive" in self.typed or "model" not in self.typed
        names_outliers = not formulation.target_type.needs_labels and is_meant
        if names_outliers and requested["positive"] is not None:
            source = source._replace(outlier=format_label(requested["positive"]))
        return replace(self, source=source, requested=formulation.with_defaults(requested))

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

    def requested_for(self, data: Dataset) -> Requested:
        """Return the settings, with each label that they name as its number in these rows."""
        return data.target.encode_settings(self.requested)

    @property
    def inputs(self) -> list[str]:
        return [*self.source.paths, *self.universum, *filter(None, [self.config])]

    def read(self, report: Report, candidates: Sequence[Requested]) -> Dataset:
        return self.read_each(report, candidates, [self.universum])[0]

    def read_each(
        self, report: Report, candidates: Sequence[Requested], universa: Sequence[Sequence[str]]
    ) -> list[Dataset]:
        """DATA with each universum, for settings that have been checked against them."""
        from usvm_cli.files import streams
        from usvm_cli.formulations import checks, formulation_for, formulation_of
        from usvm_cli.loading import lookalikes, training_rows
        from usvm_cli.solvers.engines import named

        def check(formulations: list[Formulation]) -> None:
            checks.refuse_impossible(*formulations)  # if some can be trained, a search goes on
            checks.refuse_ineffective(self.typed, formulations)

        outlines = [candidate.outline for candidate in candidates]
        for solver in {one.solver for one in outlines} - {"auto"}:
            named(solver)
        check(list(map(formulation_of, outlines)))  # before a long read, as far as can be known
        settings, progress = self.requested.outline, partial(report.progress, "reading")
        # The label may only be there to name the neutral answer.
        has_other = any(universa) or settings.make_universum
        must_occur = not (settings.reject or (settings.three_way and has_other))
        with report.timing("read"):
            data, fates = training_rows.read_data(
                self.source, self.requested, must_occur, report.warning, progress
            )
            if not self.names_the_model:
                with streams.errors_about(self.source.path):
                    lookalikes.refuse_amounts(data)
            self.fates.update(fates)
            datasets = [
                training_rows.add_universum(data, paths, report.warning) for paths in universa
            ]
        formulations = [formulation_for(data, one) for data in datasets for one in outlines]
        check(formulations)
        has_universum = datasets[0].universum.any()
        if has_universum and not any(one.takes_universum for one in formulations):
            report.warning("the universum is left out: this model takes none.")
        return datasets
