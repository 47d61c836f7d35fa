"""The study file's JSON Schema, for editors."""

import json
from typing import Any

from vlmcal.study.schema import Study


def study_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Study.model_json_schema()


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=1))
