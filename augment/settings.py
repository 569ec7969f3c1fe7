"""The `augment` section of a job file. Imports no imgaug, NumPy or OpenCV."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from ..core.errors import JobError
from ..core.settings.fields import Count, FileName, listed
from ..core.settings.filter import Share
from ..core.settings.section import Section
from .spec.parse import parse_steps

MAX_COPIES = 10_000


class BalanceSettings(Section):
    max_copies: Annotated[Count, Field(le=MAX_COPIES)] = 5
    threshold: Annotated[Share, Field(gt=0)] | None = None  # None: the share of records that have the commonest class


class AugmentSettings(Section):
    steps: list[Any] | None = None
    recipe: Any = None  # "file.py:name", "module:name" or an imgaug augmenter
    copies: int = Field(1, ge=1, le=MAX_COPIES)
    keep_original: bool = False
    seed: int = 0
    min_visibility: float = Field(0.0, ge=0, le=1)
    rotated_boxes: Literal["corners", "ellipse"] = "corners"
    # Keypoints that change places in a mirror, by index or name. None: those whose names say left and right.
    keypoint_pairs: list[tuple[int | str, int | str]] | None = None
    splits: Annotated[tuple[FileName, ...], BeforeValidator(listed), Field(min_length=1)] | None = None  # None: train
    balance: BalanceSettings | None = None
    device: Literal["cpu", "cuda"] = "cpu"

    @property
    def recipe_file(self) -> str | None:
        source = self.recipe.rpartition(":")[0] if isinstance(self.recipe, str) else ""
        return source if source.endswith(".py") else None

    @field_validator("steps", mode="before")
    @classmethod
    def _check_steps(cls, steps: object) -> object:
        if steps is None:
            return None
        if not isinstance(steps, list | tuple):
            raise JobError("augment.steps: give a list, with `- ` before each augmenter, like `- Fliplr: 0.5`.")
        parse_steps(steps)
        return steps

    @field_validator("recipe")
    @classmethod
    def _check_recipe(cls, recipe: Any) -> Any:
        if isinstance(recipe, str):
            source, _, name = recipe.rpartition(":")
            if not source or not name.isidentifier():
                raise JobError(
                    f"augment.recipe: {recipe!r} does not name an augmenter. Write `file.py:name` or `module:name`, "
                    "where `name` is the variable that holds it."
                )
        elif recipe is not None and not hasattr(recipe, "augment_batch_"):
            raise JobError(
                f"augment.recipe: a {type(recipe).__name__} is not `file.py:name`, `module:name` or an imgaug "
                "augmenter. A list of steps goes in `augment.steps`."
            )
        return recipe

    @field_validator("balance", mode="before")
    @classmethod
    def _balance_as_a_switch(cls, balance: object) -> object:
        return {} if balance is True else None if balance is False else balance

    @field_validator("keypoint_pairs")
    @classmethod
    def _check_pairs(cls, pairs: list[tuple[int | str, int | str]] | None) -> object:
        members = [member for pair in pairs or () for member in pair]
        if len(set(members)) < len(members):
            raise JobError("augment.keypoint_pairs: a keypoint is named twice. Each belongs to one pair at most.")
        return pairs

    @model_validator(mode="after")
    def _check_one_recipe(self) -> Self:
        if self.steps is not None and self.recipe is not None:
            raise JobError("augment: both `steps` and `recipe` are given. Keep one.")
        if self.steps is None and self.recipe is None and not self.balance:
            raise JobError("augment: give `steps` or `recipe`, or leave `augment` out to keep the images as they are.")
        if self.balance and self.balance.max_copies <= self.copies:
            raise JobError(
                f"augment.balance.max_copies: it is {self.balance.max_copies}, and every record has {self.copies} "
                f"copies already, so none could get more. Write `balance: {{max_copies: {self.copies * 5}}}`."
            )
        return self

    @field_serializer("recipe", when_used="json")
    def _describe_recipe(self, recipe: Any) -> str | None:
        return recipe if recipe is None or isinstance(recipe, str) else f"<imgaug {type(recipe).__name__}>"
