import pytest

from tests.support.apps import rows
from tests.support.history import add_jobs
from tests.support.waiting import eventually
from tests.web.chromium import start_chromium

pytestmark = pytest.mark.slow
ENTER = "\ue007"
RIGHT_EDGES = "return [...document.querySelectorAll('button,td,p')].map(e => e.getBoundingClientRect().right)"


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def browser(chromium, address):
    chromium.get_log("browser")
    yield chromium
    chromium.get("about:blank")
    assert [entry for entry in chromium.get_log("browser") if entry["source"] != "network"] == []


def find(browser, selector):
    return browser.find_element("css selector", selector)


def shows(browser, text):
    return eventually(lambda: text in browser.execute_script("return document.body?.innerText ?? ''"))


def press(browser, label, then):
    browser.find_element("xpath", f"//button[normalize-space()='{label}']").send_keys(ENTER)
    shows(browser, then)


def test_the_first_page_shows_what_failed_and_why_and_one_key_reruns_it(app, browser, address, hourly):
    job, _ = hourly("report", "succeeded", "dead", error="<img src=x>: disk full\n\nTraceback")
    browser.get(address)
    assert "<img src=x>: disk full" in find(browser, ".problem").text
    press(browser, "Retry fire", "Put 1 job back")
    assert app.jobs.get(job.id).state == "pending"


def test_a_fire_leads_to_its_traceback(browser, address, hourly):
    hourly("report", "dead", error="KeyError: 'day'\n\nTraceback\n  line 3\nKeyError: 'day'")
    browser.get(f"{address}/schedules")
    find(browser, ".strip .failed").click()
    shows(browser, "  line 3\nKeyError: 'day'")


def test_a_schedule_is_paused_resumed_backfilled_and_run(app, browser, address, hourly):
    hourly("a/../b")
    browser.get(f"{address}/schedules")
    find(browser, "td .name").click()
    shows(browser, "Catch-up")
    press(browser, "Pause", "Paused.")
    assert app.schedules.get("a/../b").paused
    press(browser, "Resume", "Resumed.")
    browser.execute_script("document.querySelector('[name=start]').value = '2027-03-01T04:30'")
    press(browser, "Backfill…", "Backfill 2 fires")
    press(browser, "Backfill", "enqueued 2 jobs")
    press(browser, "Run now", "Enqueued.")
    press(browser, "Cancel", "Cancelled 1 job")
    assert [row.state for row in rows(app)] == ["pending", "pending", "cancelled"]


def test_dead_jobs_are_retried_by_selection(app, browser, address):
    kept, *_ = add_jobs(app, 3, state="dead")
    browser.get(f"{address}/dead")
    find(browser, "#all").click()
    find(browser, f"[form=selected][value='{kept}']").click()
    press(browser, "Retry selected", "Put 2 jobs back")
    assert [row.id for row in rows(app, state="dead")] == [kept]


def test_a_refresh_keeps_the_focus_and_waits_for_typing(app, browser, address):
    (first,) = add_jobs(app, 1)
    browser.get(f"{address}/jobs")
    browser.execute_script("document.querySelector('td .name').focus()")
    add_jobs(app, 1, job_id="newcomer")
    shows(browser, "newcomer")
    assert browser.switch_to.active_element.text == f"work #{first}"
    find(browser, "[name=queue]").send_keys("ma")
    shows(browser, "Held")
    assert find(browser, "[name=queue]").get_property("value") == "ma"


def test_the_theme_is_switched_and_remembered(browser, address):
    def background():
        return find(browser, "body").value_of_css_property("background-color")

    browser.get(address)
    before = background()
    find(browser, "#theme").click()
    browser.get(f"{address}/jobs")
    assert background() != before


def test_every_page_fits_a_phone_and_loads_only_from_its_own_host(browser, address, hourly):
    job, _ = hourly("w" * 200, "succeeded", "dead", error="e" * 500)
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    for path in ("/", "/schedules", f"/schedule?id={job.schedule_id}", "/jobs", "/dead", f"/jobs/{job.id}"):
        browser.get(address + path)
        assert max(browser.execute_script(RIGHT_EDGES)) <= 360, path
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
        assert {name.partition("/static/")[0] for name in loaded} == {address}
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
