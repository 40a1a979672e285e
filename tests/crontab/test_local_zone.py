import subprocess
import sys

import pytest

READ = "from motir.crontab import parse_crontab; print(parse_crontab({!r}).entries[0].timezone)"


def read_in(zone, text="@daily a"):
    command = [sys.executable, "-c", READ.format(text)]
    return subprocess.run(command, env={"TZ": zone}, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("setting", "name"), [("Asia/Tokyo", "Asia/Tokyo"), ("Etc/UTC", "UTC")])
def test_lines_follow_the_machines_zone(setting, name):
    assert read_in(setting).stdout == f"{name}\n"


def test_a_zone_with_no_name_is_refused_only_where_it_is_needed():
    assert "local time differs. Set the TZ variable" in read_in("XYZ-3:17").stderr
    assert read_in("XYZ-3:17", "CRON_TZ=Asia/Tokyo\n@daily a").stdout == "Asia/Tokyo\n"
