"""A DR-IV learner as sections of a file: trees, like any meta-learner's."""

from typing import Any

from liftwood.iv import DRIVLearner
from liftwood.storage import models
from liftwood.storage.container import Sections

_KINDS = {DRIVLearner.__name__: DRIVLearner}


def to_sections(model: DRIVLearner) -> Sections:
    return models.to_sections(model, _KINDS)


def from_sections(sections: Sections) -> Any:
    return models.from_sections(sections, _KINDS)
