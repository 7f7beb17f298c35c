"""What `explain` saw."""

import html
import json
from typing import Any


class Finding(dict[str, Any]):
    """One kind of bug, or of warning, on one line: an entry of the JSON's `findings`."""

    @property
    def kind(self) -> str:
        """Its name, such as `race`."""
        return str(self["kind"])

    @property
    def message(self) -> str:
        """The whole story of its first occurrence."""
        return str(self["message"])

    @property
    def file(self) -> str | None:
        """The source file, as the compiler wrote its path."""
        return self.get("file")

    @property
    def line(self) -> int | None:
        """The line there, from 1."""
        return self.get("line")

    def __str__(self) -> str:
        return self.message


class Report:
    """The result of `explain`. It prints as the command does, and a notebook shows its page."""

    findings: list[Finding]
    """The bugs: races, bad accesses, and barriers that not every thread reaches."""
    warnings: list[Finding]
    """Patterns that usually work."""
    completed: bool
    """False if a finding stopped the run, so that the arrays show only part of it."""
    prediction: dict[str, Any] | None
    """An H100's predicted `microseconds` and `limit`, as `warpline predict --json` has them."""

    def __init__(self, as_json: str, text: str, page: str) -> None:
        self._json, self._text, self._page = as_json, text, page
        fields = self.to_dict()
        self.findings = [Finding(entry) for entry in fields["findings"]]
        self.warnings = [Finding(entry) for entry in fields["warnings"]]
        self.completed = fields["completed"]
        self.prediction = fields["prediction"]

    def to_dict(self) -> dict[str, Any]:
        """What `warpline explain --json` prints."""
        return dict(json.loads(self._json))

    def to_html(self) -> str:
        """The interactive page, as one self-contained document."""
        return self._page

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles, keys and scripts apart from the notebook's.
        return (
            f'<iframe title="warpline explain" sandbox="allow-scripts" '
            f'srcdoc="{html.escape(self._page)}" '
            'style="width: 100%; height: 820px; border: 0"></iframe>'
        )
