"""What a training command was asked for, gathered from its flags and its settings file."""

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

# The settings file that is read from the working folder when --config names no other.
DEFAULT_CONFIG = "usvm.yaml"


@dataclass(frozen=True, slots=True)
class Request:
    """The files, settings and resources of one run of train, tune, compare or dual-check."""

    source: Source
    universum_paths: Sequence[str]
    config_path: str | None
    requested: Requested
    resources: Resources
    # These are the values that a flag or the settings file gives, without any default.
    specified: dict[str, Any]
    # These settings were given on the command line. Such a setting is refused if it has no effect,
    # whereas one in the settings file may be meant for another model.
    on_command_line: frozenset[str]
    # Once a table is read, this says how each of its columns is used.
    column_descriptions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        setting_flags: dict[str, Any],
        row_flags: dict[str, Any],
        data_path: str | None,
        universum_paths: Sequence[str],
        config_path: str | None,
    ) -> Request:
        """Combine the command line with the settings file, over which it takes precedence.

        `setting_flags` holds the parsed settings that flags gave, and `row_flags` the values of the
        flags in `ROW_OPTIONS`, such as --label.
        """
        from_file: dict[str, Any] = {}
        if config_path is not None:
            from usvm_cli.files.config import read

            from_file = read(config_path)

        on_command_line = frozenset(setting_flags)
        if universum_paths:
            on_command_line |= {"universum"}
        if data_path is None:  # The file's universum is used only with the file's data.
            data_path = from_file.get("data")
            universum_paths = universum_paths or from_file.get("universum", ())
        if data_path is None:
            raise InputError(
                f"name a DATA file, or put `data: FILE` in {config_path or DEFAULT_CONFIG}."
            )

        specified = from_file | setting_flags
        request = cls(
            source=_source_of(data_path, from_file, row_flags),
            universum_paths=universum_paths,
            config_path=config_path,
            requested=Requested(),
            resources=resources_of(specified),
            specified=specified,
            on_command_line=on_command_line,
        )
        return request.for_model(Requested.of(specified)["model"])

    def for_model(self, model: str) -> Request:
        """Return the request for that model, with that model's defaults."""
        from usvm_cli.formulations import formulation_of

        requested = Requested.of(self.specified).but(model=model)
        formulation = formulation_of(requested.outline)
        source = self.source
        # For a one-class model, `positive` is the outliers' label. But if a flag chose the model, a
        # `positive` in the settings file may be meant for a classifier that shares the file.
        positive_applies = "positive" in self.on_command_line or "model" not in self.on_command_line
        is_one_class = not formulation.target_type.needs_labels
        if is_one_class and positive_applies and requested["positive"] is not None:
            source = source._replace(outlier=format_label(requested["positive"]))
        return replace(self, source=source, requested=formulation.with_defaults(requested))

    def needing_labels(self) -> Request:
        """Return the request for a search, which needs labelled outliers to score one-class."""
        return replace(self, source=self.source._replace(needs_outliers=True))

    def requested_for(self, data: Dataset) -> Requested:
        """Return the settings, with each label that they name as its number in these rows."""
        return data.target.encode_settings(self.requested)

    @property
    def input_paths(self) -> list[str]:
        """Every file that the request may read."""
        paths = [*self.source.paths, *self.universum_paths]
        if self.config_path:
            paths.append(self.config_path)
        return paths

    def read(self, report: Report, candidates: Sequence[Requested]) -> Dataset:
        """Read DATA and its universum, and check the `candidates` settings against them."""
        return self.read_each(report, candidates, [self.universum_paths])[0]

    def read_each(
        self,
        report: Report,
        candidates: Sequence[Requested],
        universum_choices: Sequence[Sequence[str]],
    ) -> list[Dataset]:
        """Read DATA once, and return a data set for each choice of universum files.

        `candidates` are all the settings that will be trained. They are checked before the data are
        read, which may take long, and again once the classes are known.
        """
        from usvm_cli.formulations import formulation_for, formulation_of
        from usvm_cli.loading import training_rows
        from usvm_cli.solvers.engines import named

        outlines = [candidate.outline for candidate in candidates]
        for solver in {outline.solver for outline in outlines} - {"auto"}:
            named(solver)  # This refuses an unknown name.
        self._check([formulation_of(outline) for outline in outlines])

        with report.timing("read"):
            data = self._read_data(report, has_universum_files=any(universum_choices))
            datasets = [
                training_rows.add_universum(data, self.source, paths, report.warning)
                for paths in universum_choices
            ]

        formulations = [
            formulation_for(dataset, outline) for dataset in datasets for outline in outlines
        ]
        self._check(formulations)
        has_universum = datasets[0].universum.any()
        if has_universum and not any(formulation.takes_universum for formulation in formulations):
            report.warning("the universum is left out, because this model does not use one.")
        return datasets

    def _read_data(self, report: Report, has_universum_files: bool) -> Dataset:
        """Read DATA alone, and record how its columns are used."""
        from usvm_cli.files import streams
        from usvm_cli.loading import lookalikes, training_rows

        settings = self.requested.outline
        # The universum's label need not occur in DATA if it may be there only to name the
        # prediction for rows of no class.
        has_other_universum = has_universum_files or settings.make_universum
        label_must_occur = not (settings.reject or (settings.three_way and has_other_universum))
        progress = partial(report.progress, "reading")
        data, column_descriptions = training_rows.read_data(
            self.source, self.requested, label_must_occur, report.warning, progress
        )
        if not self._states_kind_of_labels:
            with streams.errors_about(self.source.path):
                lookalikes.refuse_amounts(data)
        self.column_descriptions.update(column_descriptions)
        return data

    @property
    def _states_kind_of_labels(self) -> bool:
        """Whether the user has said that the labels are classes, ranks or numbers."""
        return bool(
            "model" in self.specified
            or "model" in self.on_command_line
            or self.source.ranks
            or self.source.label in (*self.source.categorical, *self.source.exact)
        )

    def _check(self, formulations: list[Formulation]) -> None:
        """Refuse the request if none of these can be trained, or if a flag affects none of them."""
        from usvm_cli.formulations import checks

        checks.refuse_impossible(*formulations)
        checks.refuse_ineffective(self.on_command_line, formulations)


def _source_of(path: str, from_file: dict[str, Any], row_flags: dict[str, Any]) -> Source:
    """Return DATA with the options that say how to read it, from the settings file and flags."""

    def source_with(names: Sequence[str]) -> Source:
        file_options = {name: from_file[name] for name in names if name in from_file}
        return Source(path, **(file_options | row_flags))

    source = source_with(ROW_OPTIONS)
    if source.is_table:
        return source
    # The settings file may serve tables too, so its options for columns are ignored, not refused.
    applicable = ["weights", "groups"]
    if source.is_array:
        applicable.append("label")
    return source_with(applicable)
