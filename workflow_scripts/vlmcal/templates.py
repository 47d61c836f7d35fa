"""Fill a prompt template. Users' text is inserted once and never read as a template itself."""

import re

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")


def fill(template: str, **values: str) -> str:
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
