"""Drive the server's page in a browser, through a proxy on loopback that can hold or lose what it carries."""

import os
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait
from starlette.testclient import TestClient

from tallybayes._server.app import Service
from tallybayes._server.guard import Guard
from tallybayes._server.served import LearningModel, ServedModel

PATIENCE = 60


class Hold:
    """Stops one request, or its reply, until it is released."""

    def __init__(self, before_server):
        self.before_server = before_server
        self.reached, self.released, self.passed = (threading.Event() for _ in range(3))

    def wait(self):
        self.reached.set()
        self.released.wait(PATIENCE)

    def release(self):
        assert self.reached.wait(PATIENCE)
        self.released.set()
        assert self.passed.wait(PATIENCE)


class Page:
    """A browser that shows the page of a server in this process."""

    def __init__(self, browser, path, learn=True, token=None):
        self.browser, self.posted, self._holds, self._every_hold = browser, [], {}, []
        self.lost_replies, self.lost_requests = set(), set()  # These hold paths, or "*" for all.
        self._opened = ExitStack()
        app = Service(
            (LearningModel if learn else ServedModel)(os.path.abspath(path)), Guard(token, ())
        ).app()
        self.server = self._opened.enter_context(TestClient(app, "http://localhost"))
        carry = {"do_GET": lambda own: self._carry(own), "log_message": lambda *_: None}
        handler = type("Proxy", (BaseHTTPRequestHandler,), carry | {"do_POST": carry["do_GET"]})
        self._proxy = self._opened.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=self._proxy.serve_forever, args=[0.01], daemon=True).start()
        self.url = f"http://127.0.0.1:{self._proxy.server_port}/"
        self.open()

    def close(self):
        errors = self.run("return window.errors")
        self.browser.get("about:blank")
        for hold in self._every_hold:
            hold.released.set()
        self._proxy.shutdown()
        self._opened.close()
        assert not errors

    def _carry(self, request):
        path = request.path.partition("?")[0]
        body = request.rfile.read(int(request.headers.get("content-length", 0)))
        self.posted += [path] * (request.command == "POST")
        hold, reply = self._holds.pop(path, None), None
        if hold and hold.before_server:
            hold.wait()
        if self.lost_requests.isdisjoint({path, "*"}):
            reply = self.server.request(
                request.command, request.path, content=body, headers=dict(request.headers)
            )
        if hold and not hold.before_server:
            hold.wait()
        with suppress(OSError):  # The browser may have stopped waiting.
            if reply is None or path in self.lost_replies:
                request.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: 99\r\n\r\n{")
            else:
                request.send_response(reply.status_code)
                for header in reply.headers.items():
                    request.send_header(*header)
                request.end_headers()
                request.wfile.write(reply.content)
        if hold:
            hold.passed.set()

    def hold(self, path, before_server=False):
        self._holds[path] = hold = Hold(before_server)
        self._every_hold.append(hold)
        return hold

    def open(self):
        """Load the page, keep its errors, and make its long timers ready to be run out."""
        self.browser.get(self.url)
        self.run(
            """window.errors = [];
            addEventListener("error", event => errors.push(event.message));
            addEventListener("unhandledrejection", event => errors.push(String(event.reason.stack)));
            const set = setTimeout;
            window.timers = [];
            window.setTimeout = (work, time) => (time > 5000 && timers.push(work), set(work, time));"""
        )
        self.until(lambda: self.focused().tag_name in ("input", "textarea"))

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def run_out_timers(self):
        self.run("timers.splice(0).forEach(work => work())")

    def come_back(self):
        """Return to the tab, at which the page looks for changes without waiting for its timer."""
        self.run("document.dispatchEvent(new Event('visibilitychange'))")

    def until(self, condition):
        waiting = WebDriverWait(self.browser, PATIENCE, 0.02, [StaleElementReferenceException])
        return waiting.until(lambda _: condition(), "The page did not come to that.")

    def text(self, id):
        return "".join(self.texts(f"#{id}"))

    def shows(self, id, text):
        self.until(lambda: text in self.text(id))

    def settled(self):
        self.until(lambda: not self.text("pending"))

    def focused(self):
        return self.browser.switch_to.active_element

    def in_view(self, element):
        box = self.run("return arguments[0].getBoundingClientRect()", element)
        return box["height"] > 0 and box["top"] > -1 and box["bottom"] < self.run("return innerHeight") + 1

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def field(self, column=None):
        return self.find(f'[data-column="{column}"]' if column else "[data-column]")

    def fill(self, field, text):
        self.run(
            "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))", field, text
        )

    def press(self, *keys):
        self.focused().send_keys(*keys)

    def texts(self, selector):
        """Return the text of each element in sight that a selector finds."""
        found = "[...document.querySelectorAll(arguments[0])].filter(each => each.checkVisibility())"
        return self.run(f"return {found}.map(each => each.innerText)", selector)

    def button(self, place, caption=""):
        """Return the first button in sight, within an element, whose caption holds some text."""
        script = """const [place, caption] = arguments;
            return [...document.querySelectorAll(`button${place}, ${place} button`)]
                .find(each => each.checkVisibility() && each.innerText.includes(caption))"""
        return self.until(lambda: self.run(script, place, caption))

    def click(self, place, caption=""):
        """Press a button by script, since two real taps in a row may happen to make a double tap."""
        self.until(
            lambda: not self.run("arguments[0].focus(); arguments[0].click()", self.button(place, caption))
        )

    def classify(self, text=None, **cells):
        for column, cell in ({None: text} if text is not None else cells).items():
            self.fill(self.field(column), cell)
        self.click("#classify")
        self.settled()

    def teach(self, label=None):
        if label is not None:
            self.click("#offered", label)
        self.click("#teach")
        self.settled()

    def lessons(self):
        """Return the row and the label of each lesson that the server has."""
        return [(each["row"], each["label"]) for each in self.server.get("/lessons").json()["lessons"]]
