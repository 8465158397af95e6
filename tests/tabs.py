"""One browser tab on the labelling page."""

import contextlib


class Tab:
    def __init__(self, page):
        self.page = page

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def settle(self):
        self["body[aria-busy=false]"].wait_for()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def click(self, selector):
        self[selector].click()
        self.settle()

    def reload(self):
        self.page.reload()
        self.settle()

    def write_note(self, text):
        """Leaves the caret in the box."""
        self.page.keyboard.press("t")
        self.page.keyboard.insert_text(text)

    @contextlib.contextmanager
    def stalled(self, name):
        """The requests of this name get no reply until the block ends, however fast or slow the machine is."""
        waiting = []
        is_stalled = True
        self.page.route(f"**/api/{name}", lambda route: waiting.append(route) if is_stalled else route.fallback())
        yield
        is_stalled = False
        for route in waiting:
            route.fallback()
        self.settle()

    def fail_once(self, name):
        self.page.route(f"**/api/{name}", lambda route: route.abort(), times=1)

    def enter(self, key, text):
        """Open a prompt with `key` and answer it."""
        self.press(key)
        self.page.keyboard.insert_text(text)
        self.press("Enter")

    @property
    def row(self):
        return int(self["#row-title"].inner_text().removeprefix("Row ").replace(",", "")) - 1

    @property
    def listed(self):
        """The rows of the list that have a checkbox."""
        lines = self["#list-rows tr:not(.answered)"]
        return lines.evaluate_all("lines => lines.map((line) => line.dataset.row - 1)")

    def await_seen(self):
        self["#list-rows tr:first-child:not(.unseen)"].wait_for()

    def search(self, text):
        self.page.keyboard.press("=")
        self["#find"].fill(text)
        self.press("Enter")
        if self.listed:
            self.await_seen()
