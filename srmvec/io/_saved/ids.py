"""Put IDs that are Python objects into JSON, and take them out as the same values."""

from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from ..._utils import require


def encode_id(value: Any) -> Any:
    """Keep text and integers, make a list of a tuple, and tag any other kind with its name."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    if isinstance(value, str | int):
        return value
    if isinstance(value, tuple):
        return [encode_id(part) for part in value]
    if isinstance(value, float):
        return {"float": repr(value)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, datetime):
        kind = "timestamp" if hasattr(value, "nanosecond") else "datetime"
        zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
        return {kind: value.isoformat(), "zone": zone}
    if isinstance(value, date):
        return {"date": value.isoformat()}
    raise TypeError(
        f"an ID of type {type(value).__name__}, such as {value!r}, cannot be saved: index the "
        "views by text (index.astype(str)), numbers, dates or tuples of these"
    )


def decode_id(stored: Any) -> Any:
    """Undo `encode_id`."""
    match stored:
        case str() | int():
            return stored
        case list():
            return tuple(decode_id(part) for part in stored)
        case {"float": str(text)}:
            return float(text)
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
        case {"date": str(text)}:
            return date.fromisoformat(text)
        case {"datetime": str(text), "zone": zone}:
            moment = datetime.fromisoformat(text)
            return moment if zone is None else moment.astimezone(ZoneInfo(zone))
        case {"timestamp": str(text), "zone": zone}:
            stamp = require("pandas", "io").Timestamp(text)
            # ZoneInfo vets the name, which pandas could take for a path.
            return stamp if zone is None else stamp.tz_convert(ZoneInfo(zone).key)
    raise ValueError(f"{stored!r} is not an ID")
