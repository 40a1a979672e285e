import pickle
import re
from pathlib import Path

import pytest

from motir.crontab import InvalidCrontab, parse_crontab, read_crontab

SAMPLES = Path(__file__).parents[1] / "data" / "crontabs"


def entries(text, **options):
    return parse_crontab(text, **{"timezone": "UTC", **options}).entries


def test_user_crontab():
    crontab = read_crontab(SAMPLES / "user.crontab", timezone="Asia/Tokyo")
    assert [(e.line, e.expression, e.timezone, e.command, e.stdin) for e in crontab.entries] == [
        (7, "30 2 1 * *", "Asia/Tokyo", '/opt/billing/invoice --region "$REGION"', ""),
        (8, "*/15 * * * *", "Asia/Tokyo", 'echo "queue # depth" >> depth.log', ""),
        (10, "0 0 1-31 * 1", "Asia/Tokyo", "date +%F", ""),
        (13, "0 9 * * MON-FRI", "America/New_York", "cat", "good morning\nteam\n"),
        (14, "@daily", "America/New_York", "/opt/billing/fetch http://127.0.0.1/#top", ""),
    ]
    first = crontab.entries[0]
    assert dict(first.environment) == {"SHELL": "/bin/sh", "MAILTO": "", "REGION": "eu-west"}
    assert (first.id, first.user, first.timeout) == ("invoices", None, None)
    assert (first.catch_up, first.overlap, first.max_attempts) == ("skip", "allow", 1)
    assert crontab.default_zone == "Asia/Tokyo"
    assert [notice[:28] for notice in crontab.notices] == ["line 3: MAILTO sends nothing"]
    assert pickle.loads(pickle.dumps(crontab)) == crontab


@pytest.mark.parametrize(
    "save",
    [lambda data: data.replace(b"\n", b"\r\n"), lambda data: b"\xef\xbb\xbf" + data, bytes.rstrip],
    ids=["crlf", "byte-order mark", "no final newline"],
)
def test_reads_the_same_as_windows_saves_it(tmp_path, save):
    (tmp_path / "saved").write_bytes(save((SAMPLES / "user.crontab").read_bytes()))
    assert read_crontab(tmp_path / "saved", timezone="UTC") == read_crontab(
        SAMPLES / "user.crontab", timezone="UTC"
    )


def test_system_crontab_has_a_user_column():
    crontab = read_crontab(SAMPLES / "system.crontab", system=True, timezone="UTC")
    assert [(e.user, e.command) for e in crontab.entries] == [
        ("root", "cd / && echo hourly"),
        ("backup", "echo weekly"),
    ]
    with pytest.raises(InvalidCrontab, match="line 1: A system crontab needs a user"):
        entries("@daily /bin/backup --all", system=True)


def test_every_bad_line_is_named_in_one_error():
    with pytest.raises(InvalidCrontab) as error:
        read_crontab(SAMPLES / "bad.crontab", timezone="UTC")
    heading, minute, reboot, command = str(error.value).splitlines()
    assert "bad.crontab" in heading
    assert re.search("line 2: .*minute field '61'", minute)
    assert re.search("line 3: .*@reboot is not a time", reboot)
    assert re.search("line 4: There is no command", command)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("*/10 * * * * * poll", "line 1: '*' looks like a sixth time field"),
        ("0 0 9 * * MON-FRI poll", "line 1: 'MON-FRI' looks like a sixth"),
        ("0 3 * * /bin/backup", "line 1: This is neither"),
        ("@daily %input", "line 1: There is no command"),
        ("@daily a\0b", "line 1: This line holds a NUL"),
        ("\nCRON_TZ=Europe/Berln", "line 2: Unknown time zone 'Europe/Berln'. Did you mean"),
        ("A='open", "line 1: The value of A starts with a quote"),
        ("# catchup: all\n@daily a", "line 1: Unknown option 'catchup'"),
        ("# catch_up: al\n@daily a", "Did you mean 'all'?"),
        ("# timeout: soon\n@daily a", "line 1: timeout must be"),
        ("# timeout: 0\n@daily a", "line 1: timeout"),
        ("# timeout: 10 minutes\n@daily a", "line 1: This comment starts like an option"),
        ("# max_attempts: 0\n@daily a", "line 1: max_attempts must be"),
        ("# id: a\n# id: b\n@daily a", "line 2: id is set twice"),
        ("# id: a\n@daily a\n# id: a\n@daily b", "line 4: The id 'a' is taken by line 2"),
        ("@daily a\n# id: a", "line 2: No job follows"),
    ],
)
def test_bad_line_is_refused_with_its_cause(text, problem):
    with pytest.raises(InvalidCrontab) as error:
        entries(text)
    assert problem in str(error.value)


def test_unreadable_file_is_refused(tmp_path):
    with pytest.raises(InvalidCrontab, match="No such file"):
        read_crontab(tmp_path / "missing")
    (tmp_path / "latin").write_bytes(b"\n# caf\xe9\n")
    with pytest.raises(InvalidCrontab, match=r"at line 2\. Save it as UTF-8"):
        read_crontab(tmp_path / "latin")


def test_passwords_reach_no_error_id_or_repr():
    with pytest.raises(InvalidCrontab) as error:
        entries("export KEY=hunter2\nKEY='hunter2\n0 3 * mysql -phunter2 db\n61 * * * * login hunter2")
    assert "hunter2" not in str(error.value)
    assert "hunter2" not in repr(entries("KEY=hunter2\n@daily KEY='a hunter2' login hunter2%hunter2"))


def test_variables_apply_to_the_lines_below():
    first, second = entries(
        "A = ' x '\nB=$A # kept\nCRON_TZ=Asia/Tokyo\n@daily C=1 a\nA=\nCRON_TZ=\n@daily b"
    )
    assert dict(first.environment) == {"A": " x ", "B": "$A # kept", "CRON_TZ": "Asia/Tokyo"}
    assert (first.timezone, first.command) == ("Asia/Tokyo", "C=1 a")
    assert (second.timezone, dict(second.environment)["A"]) == ("UTC", "")


def test_options_apply_to_the_next_job_only():
    first, second = entries(
        "# Note: prose\n# id: a, catch_up: all\n#timeout=1.5m overlap=skip\n"
        "# max_attempts: 4\n@daily a\n@daily b"
    )
    assert (first.id, first.catch_up, first.timeout) == ("a", "all", 90)
    assert (first.overlap, first.max_attempts) == ("skip", 4)
    assert (second.catch_up, second.timeout, second.overlap, second.max_attempts) == (
        "skip",
        None,
        "allow",
        1,
    )


def test_a_disabled_job_keeps_its_options_to_itself():
    crontab = parse_crontab("# id: old\n# 0 4 * * * retired\n@daily new", timezone="UTC")
    assert crontab.entries[0].id.startswith("new-")
    assert crontab.notices == ("line 1: These options are ignored: line 2 is commented out.",)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("TZ=Asia/Tokyo\n@daily a", "CRON_TZ"),
        ("@daily date +%F", r"\%"),
        ("@daily root ls", "--system"),
        ("@daily ls\xa0-l", "no-break space"),
        ("", "no job"),
    ],
)
def test_a_legal_line_that_misleads_gets_a_notice(text, hint):
    (notice,) = parse_crontab(text, timezone="UTC").notices
    assert hint in notice


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/bin/backup.sh --all", "backup.sh"),
        ("cd /app && A=1 python manage.py clearsessions", "python-manage.py"),
        ("[ -x /a ] && /a", "command"),
    ],
)
def test_default_id_names_the_program(command, name):
    assert re.fullmatch(re.escape(name) + "-[0-9a-f]{8}", entries(f"@daily {command}")[0].id)


def test_default_ids_survive_moves_and_new_times():
    lines = ["@daily a", "@hourly a", "@daily b 1", "@daily b 2", "@daily c", "@daily c"]
    forward = {(e.id, e.expression, e.command) for e in entries("\n".join(lines))}
    backward = {
        (e.id, e.expression, e.command) for e in entries("\n".join(lines[::-1]), timezone="Asia/Tokyo")
    }
    assert forward == backward
    assert len({id for id, *_ in forward}) == len(lines)
    assert entries("@daily a")[0].id == entries("@hourly a")[0].id
