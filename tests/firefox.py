"""Headless Firefox through WebDriver BiDi, since Playwright drives only its own build of it."""

import base64
import itertools
import json
import re
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

# With remote control, Firefox turns off most of its own traffic. This keeps the rest at home.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    def __init__(self, socket):
        self.socket, self.ids = socket, itertools.count(1)
        self._send("session.new", capabilities={})
        self.tab = self._send("browsingContext.create", type="tab")["context"]

    @staticmethod
    @contextmanager
    def started(program, folder):
        profile = folder / "profile"
        profile.mkdir()
        lines = (
            f'user_pref("{name}", {json.dumps(value)});' for name, value in _PREFERENCES.items()
        )
        (profile / "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--no-remote", "--remote-debugging-port=0"]
        with subprocess.Popen(
            [*command, "--profile", profile], stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                found = (re.search(r"ws://\S+", line) for line in process.stderr)
                address = next(filter(None, found))[0]
                with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                    yield Firefox(socket)
            finally:
                process.kill()

    def visit(self, path):
        self._send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")

    def resize(self, width):
        viewport = {"width": width, "height": 800}
        self._send("browsingContext.setViewport", context=self.tab, viewport=viewport)

    def evaluate(self, expression):
        reply = self._send(
            "script.evaluate",
            expression=f"JSON.stringify({expression})",
            target={"context": self.tab},
            awaitPromise=False,
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def print(self, path):
        a4 = {"width": 21, "height": 29.7}
        reply = self._send("browsingContext.print", context=self.tab, page=a4)
        path.write_bytes(base64.b64decode(reply["data"]))

    def _send(self, method, **parameters):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": parameters}))
        reply = json.loads(self.socket.recv(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]
