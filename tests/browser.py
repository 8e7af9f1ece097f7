"""Headless Chromium and Firefox, driven with real mouse and key events. Neither can look up a host."""

import json
import os
import select
import shutil
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager
from urllib.parse import urlsplit

from websockets.sync.client import connect

_PATIENCE = 120  # Seconds; it only keeps a dead browser from hanging the tests.
WINDOW = (1280, 720)
_CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # The first is the quickest.


class Page:
    """What a test does with a page. A subclass speaks its browser's protocol."""

    def __init__(self):
        self.events, self._calls, self._envelope = [], 0, {}

    def call(self, method, **params):
        self._calls += 1
        self._send(json.dumps({"id": self._calls, "method": method, "params": params, **self._envelope}))
        while (reply := self._next()).get("id") != self._calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _next(self):
        message = json.loads(self._receive())
        if "method" in message:
            self.events.append(message)
        return message

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, address=""):
        """Load the file anew, even if it is the one that is open."""
        self.events.clear()
        self._navigate(f"{path.as_uri()}?{self._calls}{address}")

    def _await_frame(self):
        """What is drawn to fit its box is drawn in the first frame, which can come after the page has loaded."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done())))")

    def texts(self, selector):
        """Return the text of each match that is on show."""
        return self.evaluate(f"{_shown(selector)}.map(node => node.textContent)")

    def boxes(self, selector):
        """Return the left, top, right, bottom, width and height of each match that is on show."""
        self._await_frame()
        return self.evaluate(f"{_shown(selector)}.map(node => node.getBoundingClientRect().toJSON())")

    def in_sight(self, selector):
        """Return the text of each match whose start can be seen: it is not scrolled away, and nothing covers it."""
        self._await_frame()
        return self.evaluate(f"""{_shown(selector)}.filter(node => {{
            const box = node.getBoundingClientRect();
            return node.contains(document.elementFromPoint(box.left + 6, box.top + box.height / 2));
        }}).map(node => node.textContent)""")

    def click(self, selector, containing=""):
        """Click with the mouse on the first match on show that holds some text."""
        x, y = self.evaluate(f"""(() => {{
            const node = {_shown(selector)}.find(node => node.textContent.includes({json.dumps(containing)}));
            const point = (box = node.getBoundingClientRect()) =>
                [box.left + Math.min(box.width / 2, 20), box.top + box.height / 2];
            if (!node.contains(document.elementFromPoint(...point()))) node.scrollIntoView({{block: "center"}});
            return new Promise(done => requestAnimationFrame(() => setTimeout(() => done(point()))));
        }})()""")
        self.drag((x, y), (x, y))

    def press(self, *keys):
        for key in keys:
            self._press(key)

    def back(self):
        self.evaluate("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")

    def settled_address(self):
        """Return the part after the file's name, once the page has had its turn to write it."""
        return self.evaluate("new Promise(done => setTimeout(() => done(location.hash), 160))")

    @contextmanager
    def window(self, width, height):
        self.resize(width, height)
        try:
            yield
        finally:
            self.resize(*WINDOW)


def _shown(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})].filter(node => node.checkVisibility())"


class Chromium(Page):
    """Over the DevTools pipe."""

    def __init__(self, process):
        super().__init__()
        self._process, self._unread = process, b""
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._envelope = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in "Page", "Network", "Runtime", "Log":
            self.call(f"{domain}.enable")
        self.resize(*WINDOW)

    def _send(self, text):
        self._process.stdin.write(text.encode() + b"\0")
        self._process.stdin.flush()

    def _receive(self):
        output = self._process.stdout.fileno()
        while b"\0" not in self._unread:
            chunk = os.read(output, 1 << 20) if select.select([output], [], [], _PATIENCE)[0] else b""
            assert chunk, "Chromium does not answer"
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        return text

    def _load(self, method, **params):
        loads = len(self.seen("Page.loadEventFired"))
        self.call(method, **params)
        while len(self.seen("Page.loadEventFired")) == loads:
            self._next()

    def _navigate(self, url):
        self._load("Page.navigate", url=url)

    def reload(self):
        self._load("Page.reload")

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def drag(self, start, end):
        for action, (x, y) in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.call("Input.dispatchMouseEvent", type=action, x=x, y=y, button="left", clickCount=1)

    def _press(self, key):
        codes = {"ArrowDown": 40, "ArrowUp": 38, "Escape": 27}
        for action in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=action, key=key, windowsVirtualKeyCode=codes.get(key, 0))

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def screenshot(self):
        return b64decode(self.call("Page.captureScreenshot")["data"])

    @property
    def requests(self):
        return _beyond_the_page(event["request"]["url"] for event in self.seen("Network.requestWillBeSent"))

    @property
    def errors(self):
        """Exceptions, and whatever the page's policy refused."""
        return [*self.seen("Runtime.exceptionThrown"), *self.seen("Log.entryAdded")]


class Firefox(Page):
    """Over WebDriver BiDi."""

    def __init__(self, socket):
        super().__init__()
        self._send, self._receive = socket.send, lambda: socket.recv(_PATIENCE)
        self.call("session.new", capabilities={})
        self._context = self.call("browsingContext.getTree")["contexts"][0]["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self._context])
        self._navigate("about:blank")
        self.resize(*WINDOW)

    def _navigate(self, url):
        self.call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def reload(self):
        self.call("browsingContext.reload", context=self._context, wait="complete")

    def evaluate(self, expression):
        as_json = f"Promise.resolve({expression}).then(value => JSON.stringify(value ?? null))"
        reply = self.call("script.evaluate", expression=as_json, target={"context": self._context}, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def _act(self, device, *actions):
        self.call(
            "input.performActions", context=self._context, actions=[{"type": device, "id": device, "actions": actions}]
        )

    def drag(self, start, end):
        first, last = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, end))
        self._act("pointer", first, {"type": "pointerDown", "button": 0}, last, {"type": "pointerUp", "button": 0})

    def _press(self, key):
        value = {"ArrowDown": "\ue015", "ArrowUp": "\ue013", "Escape": "\ue00c"}.get(key, key)
        self._act("key", {"type": "keyDown", "value": value}, {"type": "keyUp", "value": value})

    def resize(self, width, height):
        self.call("browsingContext.setViewport", context=self._context, viewport={"width": width, "height": height})

    def screenshot(self):
        return b64decode(self.call("browsingContext.captureScreenshot", context=self._context)["data"])

    @property
    def requests(self):
        return _beyond_the_page(event["request"]["url"] for event in self.seen("network.beforeRequestSent"))

    @property
    def errors(self):
        return self.seen("log.entryAdded")


def _beyond_the_page(urls):
    """Return what was asked for, but for the report itself."""
    return [url for url in urls if not url.startswith("data:") and not urlsplit(url).path.endswith(".html")]


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"These tests need a browser: apt-get install {names[0]}"
    return found


@contextmanager
def _running(command, **streams):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def chromium(profile):
    flags = (
        *("--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", f"--user-data-dir={profile}"),
        *("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
    )
    # It reads commands from descriptor 3 and answers on 4.
    wiring = "sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh"
    command = [*wiring, _program(*_CHROMIUMS), *flags]
    with _running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Chromium(process)


_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}


@contextmanager
def firefox(profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    flags = "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "about:blank"
    with _running([_program("firefox-esr", "firefox"), *flags], stdout=subprocess.DEVNULL) as process:
        # It picks a free port on this machine, and writes it here.
        announcement, deadline = profile / "WebDriverBiDiServer.json", time.monotonic() + _PATIENCE
        while not (announcement.exists() and announcement.read_text().endswith("}")):
            assert process.poll() is None, "Firefox ended"
            assert time.monotonic() < deadline, "Firefox does not answer"
            time.sleep(0.05)
        port = json.loads(announcement.read_text())["ws_port"]
        with connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None, open_timeout=_PATIENCE) as socket:
            yield Firefox(socket)
