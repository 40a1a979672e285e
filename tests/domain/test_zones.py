import copy
import pickle
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from motir.domain.errors import InvalidCron
from motir.domain.zones import load_zone


def test_datetimes_survive_pickle_and_deepcopy():
    zone = load_zone("Europe/Berlin")
    second_pass = datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=zone)
    for clone in (pickle.loads(pickle.dumps(second_pass)), copy.deepcopy(second_pass)):
        assert clone.tzinfo is zone
        assert clone.utcoffset() == timedelta(hours=1)


def test_the_hosts_zone_files_are_not_read(tmp_path):
    (tmp_path / "Asia").mkdir()
    (tmp_path / "Asia" / "Tokyo").write_text("not a zone")
    code = "from motir.domain.zones import load_zone; print(load_zone('Asia/Tokyo'))"
    output = subprocess.check_output([sys.executable, "-c", code], env={"PYTHONTZPATH": str(tmp_path)})
    assert output == b"Asia/Tokyo\n"


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Europe/Berln", "Unknown time zone 'Europe/Berln'. Did you mean 'Europe/Berlin'?"),
        ("utc", "Did you mean 'UTC'?"),
        ("new york", "Did you mean 'America/New_York'?"),
        ("UTC+2", "not an offset"),
        ("GMT-5", "not an offset"),
        ("", "Use an IANA name"),
        ("x" * 256, "limit of 255"),
        (UTC, "by its name"),
        (["UTC"], "by its name"),
    ],
)
def test_refusal_offers_a_fix(name, advice):
    with pytest.raises(InvalidCron) as error:
        load_zone(name)
    assert advice in str(error.value)


@pytest.mark.parametrize("name", ["Europe", "Europe/../UTC", "../zones", "/UTC", "UTC\0", "tzdata.zi"])
def test_a_name_is_never_a_path(name):
    with pytest.raises(InvalidCron, match="Unknown time zone"):
        load_zone(name)
