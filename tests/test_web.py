"""The web page, in a real browser against a real server, and the figure that it draws."""

import io
import json
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pygltflib
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from motionchain import Clip
from motionchain.formats.figure import figure
from motionchain.motion import skeleton

ROOT = Path(__file__).parents[1]
WEB, BUILT = ROOT / "clients/web", ROOT / "runtime/motionchain/server/page"
FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
]
PATIENCE = 60_000  # milliseconds; software WebGL is slow

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
needs_packages = pytest.mark.skipif(not (WEB / "node_modules").is_dir(), reason="needs `npm ci` in clients/web")


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=FLAGS) as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport={"width": 360, "height": 560}) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@pytest.fixture
def page(tab, server):
    """The live page. Whatever a test does there must log no error, and send no request to another origin."""
    errors, urls = [], []
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("request", lambda request: urls.append(request.url))
    tab.on("websocket", lambda socket: urls.append(socket.url))
    visit(tab, server, "?seed=7")
    yield tab
    assert not errors
    assert {urlsplit(url.removeprefix("blob:")).netloc for url in urls} == {urlsplit(server).netloc}


def visit(tab, server, query=""):
    tab.goto(f"http://{urlsplit(server).netloc}/{query}")
    expect(tab.locator("#state")).to_have_text("Live")


def say(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def walk_away(page):
    say(page, "walk forward")
    expect(page.locator("#distance")).to_have_text(re.compile(r"^[1-9]"))


def mannequin_pixels(page):
    """Where the view is amber; everything else in it is grey or blue."""
    picture = Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB")
    red, _, blue = np.asarray(picture, int).T
    return red - blue > 50


def node(*arguments):
    done = subprocess.run(["node", *arguments], cwd=WEB, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def server_on(port):
    command = [sys.executable, "-m", "motionchain", "serve", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"ws://[^\s)]+", process.stdout.readline())[0]
        finally:
            process.terminate()


def test_a_typed_command_moves_the_drawn_figure(page):
    expect(page.locator("#distance")).to_have_text(re.compile(r"^0\.\d m"))
    standing = mannequin_pixels(page)
    walk_away(page)
    walking = mannequin_pixels(page)
    assert 0.005 < standing.mean() < 0.3
    assert 0.005 < walking.mean() < 0.3
    assert (standing ^ walking).sum() > 0.2 * standing.sum()
    for meter in ("#latency", "#median", "#server"):
        expect(page.locator(meter)).to_have_text(re.compile(r"^\d+\.\d ms$"))
    expect(page.locator("#rate")).to_have_text(re.compile(r"^\d+ fps$"))


def test_the_conversation(page, controller):
    expect(page.locator("#log .note")).to_have_text("New character, seed 7")
    markup = '<img src="nothing.png"><b>jump</b>'
    say(page, markup)
    expect(page.locator("#log .command")).to_have_text(markup)
    assert page.locator("#log img, #log b").count() == 0

    say(page, "what is the capital of France?")
    expect(page.locator("#log li").last).to_have_class("declined")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#command")).to_have_value(markup)

    page.get_by_role("button", name="walk forward", exact=True).click()
    expect(page.locator("#log li").last).to_have_text(re.compile("^OK: walk"))
    expect(page.locator("#actions button")).to_have_count(len(controller.actions))


def test_downloads_hold_what_was_played(page, tmp_path):
    walk_away(page)
    for suffix in ("bvh", "glb"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Save {suffix.upper()}").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    root = Clip.load(tmp_path / "motionchain-7.bvh").root
    assert np.linalg.norm(root[-1] - root[0]) > 0.5
    document = pygltflib.GLTF2.load(tmp_path / "motionchain-7.glb")
    assert document.meshes
    assert len(document.animations[0].channels) == skeleton.JOINTS + 1


def test_a_page_from_another_origin_is_refused(tab, server, tmp_path):
    connects = """address => new Promise(resolve => {
        Object.assign(new WebSocket(address), {onopen: () => resolve(true), onerror: () => resolve(false)});
    })"""
    (tmp_path / "index.html").write_text("<title>Another site</title>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            tab.goto(f"http://127.0.0.1:{other.server_port}/")
            with tab.expect_console_message(lambda message: "403" in message.text):
                assert not tab.evaluate(connects, server)
        finally:
            other.shutdown()
    tab.goto(f"http://{urlsplit(server).netloc}/licenses.txt")
    assert tab.evaluate(connects, server)


def test_the_page_reconnects_to_a_restarted_server(tab):
    with server_on(0) as address:
        visit(tab, address, "?seed=nonsense")
        expect(tab.locator("#log .error")).to_contain_text("The seed must be a whole number")
    expect(tab.locator("#notice")).to_contain_text("Disconnected")
    expect(tab.get_by_role("button", name="Send")).to_be_disabled()
    with server_on(urlsplit(address).port):
        expect(tab.locator("#log .note")).to_have_count(2)
        expect(tab.locator("#notice")).to_be_hidden()
        walk_away(tab)


@needs_node
def test_playback():
    node("--test")


@needs_node
@needs_packages
def test_the_committed_page_is_a_fresh_build(tmp_path):
    node("build.js", tmp_path)
    fresh, committed = ({path.name: path.read_bytes() for path in folder.iterdir()} for folder in (tmp_path, BUILT))
    stale = [name for name in fresh | committed if fresh.get(name) != committed.get(name)]
    assert not stale, "run `npm run build` in clients/web"


@needs_node
@needs_packages
@pytest.mark.parametrize("suffix", ["glb", "gltf"])
def test_the_khronos_validator_accepts_our_files(controller, tmp_path, suffix):
    character, path = controller.character(0), tmp_path / f"walk.{suffix}"
    character.say("walk forward")
    character.advance(2).save(path)
    issues = json.loads(node("validate-gltf.js", path))
    assert issues["numErrors"] == 0, issues["messages"]


def test_the_figure_is_solid_and_stands_on_the_floor():
    meshes = figure()
    assert min(mesh.positions[:, 1].min() for mesh in meshes) == 0
    assert {joint for mesh in meshes for joint in mesh.joints} == set(range(skeleton.JOINTS))
    for mesh in meshes:
        edges = {(a, b) for row in mesh.triangles.tolist() for a, b in zip(row, [*row[1:], row[0]], strict=True)}
        assert edges == {(b, a) for a, b in edges}
        volumes = np.bincount(mesh.joints[mesh.triangles[:, 0]], np.linalg.det(mesh.positions[mesh.triangles]))
        assert (volumes[mesh.joints] > 0).all()
