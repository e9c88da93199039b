"""Parse the value of an enumerated option."""

from enum import StrEnum
from typing import TypeVar

from octgauge.core.errors import SettingsError

Choice = TypeVar("Choice", bound=StrEnum)


def normalize_choice(text: str) -> str:
    """Return a choice without padding, and with hyphens for underscores."""
    return text.strip().replace("_", "-")


def parse_choice(choices: type[Choice], value: object, option: str) -> Choice:
    """Convert an API argument to its enum member, in any letter case. `option` names it in the error."""
    try:
        return choices(normalize_choice(str(value)).lower())
    except ValueError:
        raise SettingsError(f"{option} is {value!r}; give one of {', '.join(choices)}.") from None
