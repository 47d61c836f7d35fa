"""The decorators by which a class joins vlmcal, as in `@vlmcal.register.score("mine")`."""

from vlmcal.registry import analysis, backend, calibrator, format, score, strategy

__all__ = ["analysis", "backend", "calibrator", "format", "score", "strategy"]
