"""Redraw the README's animation from the bundled model, with the web page's own renderer: python docs/draw_demo.py

It needs chromium, and `npm ci` in clients/web.
"""

import base64
import io
import shutil
import subprocess
from pathlib import Path

from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

from motionchain import Controller
from motionchain.motion import skeleton
from motionchain_bench.serving import server_process

TURNS = {
    "walk forward": 2.5,
    "now run": 2.5,
    "wave with your left hand": 3.5,
    "the other hand": 2.5,
    "do two jumping jacks": 4,
    "what did you do first?": 2,
}
FPS, WIDTH, HEIGHT = 16, 560, 340
ENTRY = "import { View } from './src/view/view.js'; window.view = new View(document.querySelector('canvas'));"
DRAW = f"pose => (view.draw(pose, 1 / {FPS}), document.querySelector('canvas').toDataURL().split(',')[1])"

docs = Path(__file__).parent
script = subprocess.check_output(["npx", "esbuild", "--bundle"], input=ENTRY, text=True, cwd=docs / "../clients/web")
character, pictures = Controller.load().character(seed=0, fps=FPS), []
with server_process() as address, sync_playwright() as playwright:
    flags = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
    page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page(bypass_csp=True)
    page.route("**/app.js", lambda route: route.abort())
    page.goto(address.replace("ws", "http", 1).removesuffix("v1"))
    page.set_content(f'<canvas style="width: {WIDTH}px; height: {HEIGHT}px"></canvas>')
    page.add_script_tag(content=script)
    page.evaluate("joints => view.load(joints)", list(skeleton.NAMES))
    for text, seconds in TURNS.items():
        reply, clip = character.say(text), character.advance(seconds)
        for root, rotations in zip(clip.root.tolist(), clip.rotations.tolist(), strict=True):
            png = base64.b64decode(page.evaluate(DRAW, {"root": root, "rotations": rotations}))
            pictures.append(Image.open(io.BytesIO(png)).convert("RGB"))
            draw = ImageDraw.Draw(pictures[-1])
            draw.text((16, 14), f"> {text}", fill="#141a24", font_size=17)
            draw.text((16, 38), reply.text, fill="#46536a", font_size=14)
pictures[0].save(docs / "pictures/demo.webp", save_all=True, append_images=pictures[1:], duration=1000 // FPS, loop=0)
