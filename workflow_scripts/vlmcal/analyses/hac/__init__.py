"""Whether a hallucination score helps a calibrator, and what that calibrator learns."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    Hac,
    HacTests,
    MainStrategies,
)


class ParameterSettings(Hac, MainStrategies):
    pass


@registry.analysis("hac")
class HallucinationAware(Analysis):
    position = 240
    title = "Hallucination-aware calibration"
    needs, keys = (needs.LABELS, needs.A_SCORE), ("margins",)
    statistics: ClassVar = {
        "hac_test": Part("gain:compute", ["scores", "states"], HacTests),
        "correlation": Part("correlation:compute", ["scores", "states"], Hac),
        "hac_parameters": Part("parameters:compute", ["scores", "states"], ParameterSettings),
    }
    tables: ClassVar = {
        "hac_test": Part("report:test_table", ["hac_test"]),
        "correlation": Part("report:correlation_table", ["correlation"]),
        "hac_parameters": Part("report:parameters_table", ["hac_parameters"]),
    }
    findings: ClassVar = {"hac_test": "report:finding"}
    cautions: ClassVar = {"hac_test": "report:cautions"}
