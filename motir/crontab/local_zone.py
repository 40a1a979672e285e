"""The machine's time zone, in which cron reads a line that has no CRON_TZ."""

import os
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfoNotFoundError

from tzlocal import get_localzone_name

from motir.crontab.errors import InvalidCrontab
from motir.domain.zones import load_zone

_HALF_YEAR = 182 * 86_400
_FIX = "Set the TZ variable to a name such as 'Europe/Berlin', or put CRON_TZ= at the top of the crontab."


def machine_zone() -> str:
    """The IANA name of this machine's zone. Refuses a name that the machine's clock contradicts."""
    try:
        name = get_localzone_name() or "UTC"
    except ZoneInfoNotFoundError:
        raise InvalidCrontab(f"This machine's time zone settings contradict each other. {_FIX}") from None
    # A container with the host's /etc/localtime mounted over its own keeps the old name.
    if name != os.environ.get("TZ") and not _agrees_with_local_time(name):
        raise InvalidCrontab(f"This machine's zone is named {name!r}, but its local time differs. {_FIX}")
    # Images spell UTC both ways, and workers compare the name.
    return "UTC" if name == "Etc/UTC" else name


def _agrees_with_local_time(name: str) -> bool:
    zone, now = load_zone(name), time.time()
    return all(
        datetime.fromtimestamp(moment, zone).utcoffset()
        == timedelta(seconds=time.localtime(moment).tm_gmtoff)
        for moment in (now, now - _HALF_YEAR)
    )
