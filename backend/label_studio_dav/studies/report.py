"""What the reports of all studies share."""

from typing import Any, Self

from pydantic import TypeAdapter


class Report:
    """A frozen dataclass that can be stored as plain JSON values."""

    def to_json(self) -> dict[str, Any]:
        return TypeAdapter(type(self)).dump_python(self, mode="json")

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(values)
