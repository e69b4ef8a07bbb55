"""The user's D-Wave account. Reading it loads none of Ocean's samplers, and uses no network."""

import re
from typing import Any

from dwave.cloud.config import load_config
from dwave.cloud.exceptions import ConfigFileError

from qmlbench.errors import UnavailableError

REMEDY = "Set DWAVE_API_TOKEN or run `dwave config create`. The dwave-emulated solver needs no account."


def read_config() -> dict[str, Any]:
    """Ocean's settings, from its files and the environment, once they are known to hold a usable token."""
    try:
        config = load_config()
    except (ConfigFileError, ValueError):  # its message may quote the line that holds the token
        raise UnavailableError(f"D-Wave's configuration file or profile cannot be read. {REMEDY}") from None
    token = (config.get("token") or "").strip()
    if not token:
        raise UnavailableError(f"No D-Wave token is set up. {REMEDY}")
    if not re.fullmatch(r"[!-~]+", token):
        raise UnavailableError(f"The D-Wave token holds a space or an unusual character. {REMEDY}")
    return config
