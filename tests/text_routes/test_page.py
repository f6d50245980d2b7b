"""The page at /, in Chromium."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.python_support import Worker
from tests.python_support.scripted_model import TEMPLATE
from tests.python_support.server import PATIENCE_SECONDS, Server
from tests.python_support.small_encoders import write_json

MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    # It looks up no name, so it cannot call its maker.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@contextlib.contextmanager
def opened(browser, server):
    addresses, failures = [], []
    with browser.new_page() as page:
        page.on("request", lambda request: addresses.append(request.url))
        page.on("pageerror", lambda failure: failures.append(failure.message))
        page.goto(f"http://{server.address}/")
        yield page
    assert failures == []
    assert all(address.startswith(f"http://{server.address}/") for address in addresses)


def say(page, text):
    expect(page.locator("option")).not_to_have_count(0)
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")
    return page.locator("article.assistant").last


def test_a_conversation(browser, server):
    with opened(browser, server) as page:
        expect(say(page, "Hello").locator(".content")).to_have_text("Hello there?\nSTOP now ST")
        with page.expect_request("**/chat/completions") as second:
            expect(say(page, "Again")).to_contain_text("7 tokens")
        roles = [message["role"] for message in second.value.post_data_json["messages"]]
        assert roles == ["user", "assistant", "user"]
        expect(say(page, "x" * 3000)).to_contain_text("maximum context length is 2048")
        page.get_by_role("button", name="New chat").click()
        expect(page.locator("article")).to_have_count(0)


def test_markup_stays_text(browser, model, tmp_path):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    template = TEMPLATE.replace("default('A')", "default('E')")
    write_json(tmp_path / "tokenizer_config.json", {"chat_template": template})
    with Server(tmp_path, name=MARKUP) as server, opened(browser, server) as page:
        expect(say(page, MARKUP)).to_contain_text("<b>Beware</b><img src=x>")
        expect(page.locator("article.user")).to_have_text(MARKUP)
        expect(page.locator("#models h3")).to_have_text(MARKUP)
        assert page.locator("img, b").count() == 0


def test_it_asks_for_the_token(browser, model, tmp_path):
    (tmp_path / "token").write_text("secret")
    with Server(model, "--token-file", tmp_path / "token") as server:
        assert [server.ask(path).status for path in ("/", "/status")] == [401, 401]
        with opened(browser, server) as page:
            expect(page.get_by_role("alert")).to_contain_text("token is missing or wrong")
            page.get_by_label("Token").fill("secret")
            page.keyboard.press("Enter")
            expect(say(page, "Hello")).to_contain_text("Hello there?")


def test_the_cluster_is_shown_live(browser, model):
    with Worker() as first, Worker() as second:
        where = [f"--workers={first.address},{second.address}", "--placement=pipeline"]
        with Server(model, *where) as server, opened(browser, server) as page:
            cards = page.locator("#workers .card")
            expect(cards).to_contain_text(["Memory", "Load"])
            second.kill()
            expect(cards.last).to_have_text(f"{second.address}lost")
            expect(cards.first).to_contain_text("m: layers 0\N{EN DASH}1")
            server.process.terminate()
            expect(page.get_by_role("alert")).to_have_text("the server does not answer")
