"""The JSON inside a model file, and the checks that make it safe to score with."""

from typing import Self

from pydantic import Field, model_validator

from oddsmith.columns.layout import Layout
from oddsmith.columns.levels import Levels
from oddsmith.features.category import Category
from oddsmith.features.encoder import Encoder
from oddsmith.features.polynomial import term_count
from oddsmith.limits import (
    MAX_CLASSES,
    MAX_COLUMNS,
    MAX_DEGREE,
    MAX_POLYNOMIAL_TERMS,
    MAX_SPARSE_INDEX,
)
from oddsmith.schemas.replies import Label, ModelInfo, Reading, Reason, Reply, Training


def _require(sound: object, rule: str) -> None:
    if not sound:
        raise ValueError(rule)


def _require_levels(values: list[Label]) -> None:
    _require(len({isinstance(value, str) for value in values}) <= 1, "numbers and words are mixed")
    _require(len(Levels(tuple(values)).places) == len(values), "a class or a level repeats")


class StoredCategory(Reply):
    column: int
    levels: list[Label]
    pooled: int = Field(ge=0)
    missing: int = Field(ge=0)
    drop_first: bool


class StoredEncoder(Reply):
    reading: Reading
    width: int = Field(ge=2, le=MAX_SPARSE_INDEX + 2)
    header: tuple[str, ...] | None
    left_out: dict[int, Reason]
    categories: list[StoredCategory]
    degree: int = Field(ge=1, le=MAX_DEGREE)

    @classmethod
    def of(cls, encoder: Encoder) -> "StoredEncoder":
        layout = encoder.layout
        categories = [
            StoredCategory(
                column=column,
                levels=list(category.levels.values),
                pooled=category.pooled,
                missing=category.missing,
                drop_first=category.drop_first,
            )
            for column, category in zip(layout.category_columns, encoder.categories, strict=True)
        ]
        return cls(
            reading=layout.reading,
            width=layout.width,
            header=layout.header,
            left_out=dict(layout.left_out),
            categories=categories,
            degree=encoder.polynomial.degree if encoder.polynomial else 1,
        )

    def layout(self) -> Layout:
        columns = tuple(category.column for category in self.categories)
        return Layout(self.reading, self.width, self.header, self.left_out, columns)

    def fitted_categories(self) -> tuple[Category, ...]:
        return tuple(
            Category(Levels(tuple(each.levels)), each.pooled, each.missing, each.drop_first)
            for each in self.categories
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        layout = self.layout()
        if layout.sparse:
            plain = not self.header and not self.categories and self.degree == 1
            _require(plain and self.left_out == {0: "label"}, "LIBSVM data has only numbers")
            _require(self.reading.first_index in (0, 1), "indexes start at 0 or 1")
            return self
        _require(self.width <= MAX_COLUMNS, "there are too many columns")
        _require(list(self.left_out.values()).count("label") == 1, "one column must be the label")
        _require(all(0 <= at < self.width for at in self.left_out), "a column is out of range")
        _require(layout.inputs, "there are no inputs")
        _require(len(set(layout.names)) == len(layout.names) == self.width, "the header is wrong")
        in_order = sorted(set(layout.inputs) & set(layout.category_columns))
        _require(list(layout.category_columns) == in_order, "categories must be inputs, in order")
        terms = term_count(len(layout.number_columns), self.degree)
        _require(self.degree == 1 or terms <= MAX_POLYNOMIAL_TERMS, "there are too many terms")
        for category in self.categories:
            _require(category.levels or category.missing, "a category has no levels")
            _require_levels(category.levels)
        return self


class Metadata(ModelInfo):
    training: Training
    encoder: StoredEncoder

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        classes = self.classes or []
        if self.task == "regression":
            _require(self.classes is None, "a regression has no classes")
        else:
            _require(2 <= len(classes) <= MAX_CLASSES, "the number of classes is out of range")
            _require_levels(classes)
        if len(classes) == 2:
            _require(self.positive_class == classes[1], "the positive class must be the second")
            _require(self.threshold is not None and 0 <= self.threshold <= 1, "a bad threshold")
        else:
            _require(self.threshold is None, "only two classes have a threshold")
        if self.inference and (estimates := self.inference.estimates):
            lists = len(estimates) if isinstance(estimates[0], list) else 0
            _require(lists == len(classes) * (len(classes) > 2), "`inference` misses a class")
        return self
