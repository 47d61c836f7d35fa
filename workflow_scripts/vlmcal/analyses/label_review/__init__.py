"""What the ratings, and then a person, made of the labels."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Need


@registry.analysis("label_review")
class LabelReview(Analysis):
    position = 330
    title = "Label review"
    needs, is_always_made = (Need("a 'review' section", lambda facts: facts.study.review),), True
    statistics: ClassVar = {"label_review": Part("compute:compute", ["reviews"])}
    tables: ClassVar = {"label_review": Part("report:table", ["label_review"])}
    cautions: ClassVar = {"label_review": "report:cautions"}
