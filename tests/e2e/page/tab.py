"""The page as a user finds their way about it: by roles and names."""

import json
import re
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

from support.programs import Process

# To the browser this is a machine on the LAN, and so not a secure origin.
LAN_NAME = "bramble.lan"
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 700}
CHAT_ROUTE = "**/v1/chat/completions"
LETTER_A = {"logit_bias": {ord("a"): 100}}


def lan_url(server: Process) -> str:
    return f"http://{LAN_NAME}:{server.port}/"


def conversation(title: str, *texts: str, **fields: object) -> dict:
    """As docs/chat-page.md describes one."""
    messages = [
        {"parent": index - 1 if index else None, "role": ("user", "assistant")[index % 2], "content": text}
        | ({"finish_reason": "stop"} if index % 2 else {})
        for index, text in enumerate(texts)
    ]
    made = {"id": re.sub(r"\W", "", title), "title": title, "updated_ms": 0, "messages": messages}
    return made | {"current": len(texts) - 1} | fields


def export_of(*conversations: dict, **fields: object) -> dict:
    return {"format": "bramble-conversations", "version": 2, "conversations": list(conversations)} | fields


class Tab:
    def __init__(self, page: Page, url: str):
        self.page = page
        self.faults: list[str] = []
        self.requests: list[dict] = []  # the bodies of its chat requests, as the page made them
        self._base = url.partition("#")[0]
        page.on("pageerror", lambda error: self.faults.append(error.stack or error.message))
        page.on("console", self._check_console)
        page.on("request", self._check_request)

        self.draft = page.get_by_role("textbox", name="Message", exact=True)
        self.questions = page.get_by_role("article", name="You").locator(".bubble")
        self.replies = page.get_by_role("article", name="Assistant")
        self.reply = self.replies.last
        self.text = self.reply.locator("> .markdown")
        self.files = page.locator("#composer").get_by_role("listitem")
        self.alert = page.get_by_role("main").get_by_role("alert")
        self.sidebar = page.get_by_role("navigation", name="Conversations")
        self.titles = self.sidebar.get_by_role("link")
        self.cluster = page.get_by_role("complementary", name="Cluster")
        page.goto(url)

    def _check_console(self, message) -> None:
        if message.type in ("error", "warning") and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _check_request(self, request) -> None:
        if not request.url.startswith((self._base, "blob:")):
            self.faults.append(f"asked for {request.url}")
        if request.url.endswith("/chat/completions"):
            self.requests.append(request.post_data_json)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True).last

    def press(self, name: str) -> None:
        self.button(name).click()

    def steer(self, **fields: object) -> None:
        """Adds fields to the page's requests, to choose what the random model says."""
        self.page.unroute(CHAT_ROUTE)
        self.page.route(CHAT_ROUTE, lambda to: to.continue_(post_data=to.request.post_data_json | fields))

    def send(self, text: str) -> None:
        self.draft.fill(text)
        self.press("Send")

    def wait_for_reply(self) -> None:
        expect(self.reply).to_have_attribute("aria-busy", "false")

    def ask(self, text: str) -> None:
        self.send(text)
        self.wait_for_reply()

    def choose(self, settings: dict[str, str]) -> None:
        self.press("Settings")
        for label, value in settings.items():
            field = self.page.get_by_role("dialog").get_by_label(label)
            (field.select_option if label in ("Theme", "Thinking") else field.fill)(value)
        self.press("Save")

    def export(self) -> dict:
        with self.page.expect_download() as download:
            self.press("Export")
        return json.loads(Path(download.value.path()).read_text())

    def import_(self, content: dict | str) -> None:
        text = content if isinstance(content, str) else json.dumps(content)
        with self.page.expect_file_chooser() as chooser:
            self.press("Import")
        chooser.value.set_files({"name": "chats.json", "mimeType": "text/plain", "buffer": text.encode()})

    def attach(self, files: dict[str, bytes]) -> None:
        with self.page.expect_file_chooser() as chooser:
            self.press("Attach text files")
        chooser.value.set_files(
            [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
        )

    def show(self, markdown: str) -> None:
        """Opens a conversation in which the model said this."""
        self.import_(export_of(conversation("Shown", "Hello", markdown)))
        self.titles.click()

    def paste(self) -> None:
        self.draft.fill("")
        self.draft.press("Control+V")

    def storage(self) -> dict[str, str]:
        return self.page.evaluate("({...localStorage})")

    def store(self, key: str, value: object) -> None:
        self.page.evaluate("([key, value]) => localStorage.setItem(key, value)", [key, json.dumps(value)])
