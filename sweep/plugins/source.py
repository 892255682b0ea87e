"""A user's module as text: its method version, and what travels to the workers."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property


@dataclass(frozen=True)
class Source:
    files: dict[str, str]
    """The target's module and the user's modules that it imports, by relative path."""
    installed: bool = False
    """Part of an installed package, which each node must have."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.files, sort_keys=True).encode()).hexdigest()[:16]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1)
