"""A study for the doctor, and its findings in a shape that tests can compare."""

import json

from project import invoke


class Report:
    def __init__(self, done):
        printed = json.loads(done.stdout)
        self.checks, self.summary = printed["checks"], printed["summary"]
        assert done.exit_code == bool(self.of("fault")), done.output
        assert ("passed" in self.summary) == all(own["status"] == "ok" for own in self.checks)

    def of(self, status):
        """The text of each check with this status, by its name and subject."""
        found = (own for own in self.checks if own["status"] == status)
        return {f"{own['check']} {own['subject']}": own["text"] for own in found}


def examine(project, *flags):
    results = project.folder / "results"
    return Report(
        invoke("doctor", project.file, "--results", results, "--json", *flags, status=None)
    )
