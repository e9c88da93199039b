"""One small interface to Chromium and Firefox, since Playwright cannot drive Debian's Firefox."""

import json
import shutil
import time
from contextlib import contextmanager

import pytest

WINDOW_SIZE = {"width": 1366, "height": 768}
TIMEOUT_S = 20
IN_BOTH_BROWSERS = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)


def find_executable(*names):
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip(f"{names[0]} is not on PATH")
    return executable


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {TIMEOUT_S} s"
        time.sleep(0.02)
    return result


class ChromiumDriver:
    """`tab` is Playwright's page. `errors` collects console errors, exceptions and network requests."""

    def __init__(self, tab):
        self.tab, self.errors = tab, []
        tab.on("console", self._record_message)
        tab.on("pageerror", lambda error: self.errors.append(error.stack))
        tab.on("request", self._record_request)

    def _record_message(self, message):
        # A report that is shared by itself has no paths.js.
        if message.type in ("error", "warning") and not message.location["url"].endswith("/paths.js"):
            self.errors.append(message.text)

    def _record_request(self, request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            self.errors.append(request.url)

    def load(self, url):
        self.tab.goto(url)

    def reload(self):
        self.tab.reload()

    def evaluate(self, expression):
        return self.tab.evaluate(expression)

    def press(self, key):
        self.tab.keyboard.press(key)

    def type(self, text):
        self.tab.keyboard.type(text)

    def click(self, selector):
        self.tab.click(selector)

    def drag(self, points):
        self.tab.mouse.move(*points[0])
        self.tab.mouse.down()
        for point in points[1:]:
            self.tab.mouse.move(*point)
        self.tab.mouse.up()

    def choose_file(self, selector, path):
        self.tab.set_input_files(selector, path)

    def download(self, trigger, path):
        with self.tab.expect_download() as download:
            trigger()
        assert download.value.suggested_filename == "review.csv"
        download.value.save_as(path)


class FirefoxDriver:
    """`errors` collects the exceptions since the page was loaded."""

    def __init__(self, marionette, download_directory):
        self.marionette, self.download_directory = marionette, download_directory

    @property
    def errors(self):
        return self.evaluate("window.uncaughtErrors ?? []")

    def _record_errors(self):
        self.evaluate(
            "(window.uncaughtErrors = [], addEventListener('error', (e) => uncaughtErrors.push(e.message)),"
            " addEventListener('unhandledrejection', (e) => uncaughtErrors.push(String(e.reason))))"
        )

    def load(self, url):
        self.marionette.navigate(url)
        self._record_errors()

    def reload(self):
        self.marionette.refresh()
        self._record_errors()

    def evaluate(self, expression):
        script = f"return JSON.stringify(({expression}) ?? null)"
        return json.loads(self.marionette.execute_script(script, sandbox=None))

    def press(self, key):
        from marionette_driver.keys import Keys

        special = {"Enter": Keys.RETURN, "Escape": Keys.ESCAPE, "Control": Keys.CONTROL}
        special |= {"ArrowDown": Keys.ARROW_DOWN, "ArrowUp": Keys.ARROW_UP}
        keys = [special.get(part, part) for part in key.split("+")]
        sequence = self.marionette.actions.sequence("key", "keyboard")
        for part in keys:
            sequence.key_down(part)
        for part in reversed(keys):
            sequence.key_up(part)
        sequence.perform()

    def type(self, text):
        self.marionette.actions.sequence("key", "keyboard").send_keys(text).perform()

    def click(self, selector):
        self.marionette.find_element("css selector", selector).click()

    def drag(self, points):
        sequence = self.marionette.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        sequence.pointer_move(*map(round, points[0]), duration=0).pointer_down()
        for point in points[1:]:
            sequence.pointer_move(*map(round, point), duration=0)
        sequence.pointer_up().perform()

    def choose_file(self, selector, path):
        self.marionette.find_element("css selector", selector).send_keys(str(path))

    def download(self, trigger, path):
        trigger()
        downloaded = self.download_directory / "review.csv"
        wait_until(
            lambda: list(self.download_directory.iterdir()) == [downloaded] and downloaded.stat().st_size
        )
        shutil.move(downloaded, path)


@contextmanager
def launch_chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = find_executable("chromium", "chromium-browser", "google-chrome")
    with playwright.sync_playwright() as manager:
        yield ChromiumDriver(
            manager.chromium.launch(executable_path=executable).new_page(viewport=WINDOW_SIZE)
        )


@contextmanager
def launch_firefox(directory):
    module = pytest.importorskip("marionette_driver.marionette")
    executable = find_executable("firefox-esr", "firefox")
    download_directory = directory / "downloads"
    download_directory.mkdir()
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(download_directory),
        "browser.download.alwaysOpenPanel": False,
    }
    log_path = str(directory / "firefox.log")
    marionette = module.Marionette(
        bin=executable, port=0, headless=True, prefs=preferences, gecko_log=log_path, workspace=str(directory)
    )
    try:
        marionette.start_session({"strictFileInteractability": False})
        marionette.set_window_rect(**WINDOW_SIZE)
        yield FirefoxDriver(marionette, download_directory)
    finally:
        marionette.cleanup()
