"""Chromium and Firefox behind one interface, by Selenium: Playwright drives no stock Firefox."""

import base64
import os
import subprocess
from contextlib import ExitStack, contextmanager

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.ui import Select, WebDriverWait

from assetkiln.report.names import page_name
from support import needs
from support.reports import pixels

NAMES = ("chromium", "firefox")


def _chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = needs.program("chromium"), True
    for argument in ("--headless", "--no-sandbox", "--enable-unsafe-swiftshader"):
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(needs.program("chromedriver")))


def _firefox(display):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = needs.program("firefox-esr"), True
    options.add_argument("--headless")
    options.set_preference("webgl.force-enabled", True)  # even with no GPU
    environment = os.environ | {"DISPLAY": display}
    service = webdriver.FirefoxService(needs.program("geckodriver"), env=environment)
    return webdriver.Firefox(options, service)


@contextmanager
def _display():
    """Even a headless Firefox finds OpenGL only through an X server."""
    command = [needs.program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield ":" + server.stdout.readline().decode().strip()
        finally:
            server.terminate()


@contextmanager
def opened(name):
    with ExitStack() as stack:
        driver = _chromium() if name == "chromium" else _firefox(stack.enter_context(_display()))
        stack.callback(driver.quit)
        yield Tab(driver)


class Tab:
    """Clicks and keys are the browser's own. `errors` has what the pages' scripts threw."""

    def __init__(self, driver):
        self.driver, self.errors = driver, []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def resize(self, width, height=800):
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport=size
        )

    def open(self, address):
        self.driver.get("about:blank")  # or else a new fragment would not load the page again
        self.driver.get(address)
        self.settle()

    def visit(self, out, source=None, fragment=""):
        page = out / "report" / (page_name(source) if source else "index.html")
        self.open(f"{page.as_uri()}#{fragment}")

    def run(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait(self, expression):
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: self.run(expression))

    def settle(self):
        self.wait(
            "document.readyState == 'complete' && !document.querySelector('[aria-busy=true]')"
        )
        assert not (failures := self.texts(".status .error")), failures

    def find(self, selector, text=""):
        matches = "[...document.querySelectorAll(arguments[0])]"
        found = self.run(
            f"{matches}.find(e => e.textContent.includes(arguments[1]))", selector, text
        )
        assert found, f"no {selector} holds '{text}'"
        return found

    def reach(self, selector, text=""):
        """The element, scrolled clear of the sticky search box if it is not already."""
        found = self.find(selector, text)
        if not 90 < self.run("arguments[0].getBoundingClientRect().top", found) < 500:
            self.run("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def click(self, selector, text=""):
        self.reach(selector, text).click()
        self.settle()

    def choose(self, name, text):
        Select(self.reach(f"select[name={name}], select#{name}")).select_by_visible_text(text)
        self.settle()

    def type(self, *keys):
        self.actions().send_keys(*keys).perform()

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def back(self):
        self.driver.back()
        self.settle()

    def texts(self, selector):
        """Of the elements that can be seen."""
        shown = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(f"{shown}.map(e => e.textContent)", selector)

    def panes(self, kind):
        """The pixels that each canvas of a viewer shows."""
        canvases = f"[...document.querySelectorAll('[data-kind={kind}] canvas')]"
        addresses = self.run(f"{canvases}.filter(c => c.checkVisibility()).map(c => c.toDataURL())")
        return [pixels(base64.b64decode(each.partition(",")[2])).astype(int) for each in addresses]
