import os
import pickle
import pwd
import subprocess
import sys

import pytest

from motir.crontab import CannotRun, CommandFailed, check_runnable, parse_crontab, run_entry
from motir.crontab.running import OUTPUT_TAIL_BYTES


def entries(text, system=False):
    return parse_crontab(text, system=system, timezone="UTC").entries


def output(text, system=False):
    (entry,) = entries(text, system)
    return run_entry(entry)["output"]


def test_result_has_exit_code_and_both_streams():
    assert run_entry(*entries("@daily echo a; echo b >&2")) == {"exit_code": 0, "output": "a\nb\n"}


def test_text_after_percent_is_standard_input():
    assert output(r"@daily cat%good morning%100\%") == "good morning\n100%\n"
    assert output("@daily cat") == ""
    assert output("@daily cat%" + "x" * 300_000).endswith("xx\n")


def test_environment_is_crons_and_the_files(monkeypatch, tmp_path):
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:hunter2@/app")
    printed = output(f"HOME={tmp_path}\nLOGNAME=other\nREGION = eu west\n@daily env")
    variables = dict(line.split("=", 1) for line in printed.splitlines())
    assert set(variables) - {"SHLVL", "_"} == {"HOME", "LOGNAME", "USER", "PATH", "SHELL", "REGION", "PWD"}
    assert (variables["PATH"], variables["REGION"]) == ("/usr/bin:/bin", "eu west")
    assert variables["PWD"] == str(tmp_path.resolve())
    assert variables["LOGNAME"] != "other"


def test_shell_variable_chooses_the_shell():
    assert output(f"SHELL={sys.executable}\n@daily print(6 * 7)") == "42\n"


def test_missing_shell_is_refused_at_the_check_and_at_the_run(tmp_path):
    lines = entries(f"SHELL={tmp_path}/missing\n@daily a")
    with pytest.raises(CannotRun, match="line 2: There is no shell"):
        check_runnable(lines)
    with pytest.raises(CannotRun, match="Cannot start the shell"):
        run_entry(*lines)


def test_failure_carries_code_and_output():
    with pytest.raises(CommandFailed) as error:
        output("@daily echo disk full >&2; exit 3")
    failure = pickle.loads(pickle.dumps(error.value))
    assert (failure.exit_code, failure.output) == (3, "disk full\n")
    assert str(failure) == "The command exited with code 3.\nIts output ends:\ndisk full\n"
    with pytest.raises(CommandFailed, match="ended by signal 9"):
        output("@daily kill -9 $$")


def test_only_the_end_of_long_output_is_kept():
    printed = output("@daily seq 200000")
    assert len(printed) == OUTPUT_TAIL_BYTES
    assert printed.endswith("199999\n200000\n")


def test_binary_output_becomes_storable_text():
    assert output(r"@daily printf 'a\000\377'") == "a\\x00\ufffd"


def test_text_reaches_the_shell_as_utf8_in_an_ascii_locale():
    script = """
from motir.crontab import parse_crontab, run_entry
(entry,) = parse_crontab("A=\\xe9\\n@daily echo $A \\xeb", timezone="UTC").entries
print(ascii(run_entry(entry)["output"]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert printed.strip() == rb"'\xe9 \xeb\n'"


def test_command_can_stay_in_the_callers_process_group():
    (entry,) = entries(f"SHELL={sys.executable}\n@daily import os; print(os.getpgrp())")
    assert int(run_entry(entry, own_group=False)["output"]) == os.getpgrp()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_root_runs_a_command_as_its_user():
    check_runnable(entries("@daily nobody true", system=True))
    nobody = pwd.getpwnam("nobody")
    printed = output("@daily nobody echo $LOGNAME $(id -u) $(id -G)", system=True)
    assert printed.split() == [
        "nobody",
        str(nobody.pw_uid),
        *map(str, os.getgrouplist("nobody", nobody.pw_gid)),
    ]


def test_a_worker_that_cannot_become_a_user_is_refused():
    script = """
import os, pwd
from motir.crontab import check_runnable, parse_crontab
crontab = parse_crontab("@daily root a\\n@daily no-such-user b", system=True, timezone="UTC")
if os.geteuid() == 0:
    os.setuid(pwd.getpwnam("nobody").pw_uid)
check_runnable(crontab.entries)
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr
    assert "line 1: Cannot become the user 'root'" in error
    assert "line 2: There is no user 'no-such-user'" in error
