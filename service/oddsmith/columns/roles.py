"""The roles that the training options give to a table's columns."""

from dataclasses import dataclass

from oddsmith.errors import InvalidError, quote
from oddsmith.readers.faults import not_for_format
from oddsmith.readers.headings import Heading, PlainNames, distinct_names
from oddsmith.readers.table import Table
from oddsmith.schemas.options import TrainOptions
from oddsmith.schemas.replies import Reason


@dataclass(frozen=True)
class Roles:
    heading: Heading
    label: int
    weight: int | None
    group: int | None
    left_out: dict[int, Reason]
    categorical: frozenset[int]

    @classmethod
    def of(cls, table: Table, options: TrainOptions) -> "Roles":
        if table.reading.sparse:
            return cls._of_sparse(table, options)
        apart = int(table.has_own_labels)
        header = distinct_names(table.names) if table.names else None
        label = 0
        if options.label is not None:
            label = Heading(header or [""] * table.width).column("label", options.label)
        heading = Heading(header or PlainNames(table.width, label), apart)
        weight = None if options.weight is None else heading.column("weight", options.weight)
        roles: list[tuple[int, Reason]] = [(label, "label")]
        roles += [] if weight is None else [(weight, "weight")]
        group = None if options.group is None else heading.column("group", options.group)
        roles += [] if group is None else [(group, "group")]
        roles += [(column, "ignored") for column in heading.columns("ignore", options.ignore)]
        left_out: dict[int, Reason] = {}
        for column, role in roles:
            if (left_out.get(column), role) == ("group", "ignored"):
                continue  # It is no input either way.
            if column in left_out:
                raise _clash(heading.names[column], left_out[column], role)
            left_out[column] = role
        categorical = frozenset(heading.columns("categorical", options.categorical))
        for column in categorical & left_out.keys():
            if column != label or options.task == "regression":
                raise _clash(heading.names[column], left_out[column], "categorical")
        return cls(heading, label, weight, group, left_out, categorical)

    @classmethod
    def _of_sparse(cls, table: Table, options: TrainOptions) -> "Roles":
        usual = TrainOptions()
        for name in "weight", "group", "ignore", "categorical", "degree", "label":
            value = getattr(options, name)
            if value != getattr(usual, name) and (name, value) != ("label", "1"):
                raise not_for_format(table, name)
        return cls(Heading(PlainNames(table.width, 0)), 0, None, None, {0: "label"}, frozenset())


def _clash(name: str, first: str, second: str) -> InvalidError:
    options = [f"`{'ignore' if role == 'ignored' else role}`" for role in (first, second)]
    default = " (by default the first column)" if first == "label" else ""
    return InvalidError(
        "bad_option",
        f"Column {quote(name)} is named by both {options[0]}{default} and {options[1]}. "
        "Give it one part.",
        column=name,
    )
