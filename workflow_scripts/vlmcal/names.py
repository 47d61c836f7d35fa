"""The labels that several packages write into tables, or read from them."""

import re

UNCALIBRATED = "uncalibrated"
POOLED = "pooled"  # all data sets together
DECISIVE = "decisive"  # the test set on which a head passes or fails
INTERIM, REGISTERED, EXPLORATORY = "development interim", "pre-registered", "exploratory"


# A score or a calibrator becomes a column beside these, so it cannot have one of their names.
COLUMNS_IN_USE = re.compile(
    r"""model|dataset|strategy|kind|n|note|parse_rate|fold|raw|uncalibrated|standing|from_dataset
    |item_id|image_id|question|split|family|source|wording|answer|confidence|correct|status|group
    |label|label_source|read_share|option_mass|hidden|(p_yes|logit_yes|all_draws).*
    |.*_(sd|low|high|floor|note)""",
    re.VERBOSE,
)
# Only scores.parquet has these, so a calibrator may have such a name, but a score may not.
CHOICE_COLUMNS = ("options", "reference", "option_probabilities", "rotation_answers")
# The rules whose jobs can share one load of a model. `measure` cannot: it times a fresh process.
SHARING_RULES = ("readout", "sample", "perturb", "verbalize")
# In a user's table, a column so named tells apart rows that should not be pooled in silence.
SEPARATING_COLUMN = re.compile(
    r"(base|eval|vision|vlm)?[ _-]?(model|checkpoint|vlm|llm|system|backend|revision|strategy"
    r"|method|prompt|wording|variant|run|experiment|data[ _]?set|benchmark|task|family)"
    r"s?([ _-]?(name|id|version|size|type|path))?"
)
