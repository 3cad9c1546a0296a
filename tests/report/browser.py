"""Lay pages out in headless Chromium, at the widths of a phone and a desktop."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

WIDTHS = (360, 1200)
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Pages forbid scripts, so they are measured from outside, each in a frame of its own.
MEASURE = """<body><script>onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    all("details").forEach(part => part.open = true);
    const middle = element => (box => box.left + box.width / 2)(element.getBoundingClientRect());
    const first = query => [...page.querySelector("figure:has(.track)").querySelectorAll(query)];
    found[frame.name] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      intruders: all("#intruder, script").length,
      outside: all("[src], [href]:not([href^='#'])").length,
      elements: all("*").length,
      text: page.body.textContent,
      heading: page.querySelector("h1").textContent,
      track: first(".track")[0].getBoundingClientRect().width,
      dots: first(".track .dot").map(middle),
      ticks: first(".ticks span").map(tick => [parseFloat(tick.textContent), middle(tick)]),
    };
  }
  document.body.textContent = JSON.stringify(found);
}</script>"""


def measure(pages, folder):
    """Return the measurements of each page, under its name and width."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("chromium is not on PATH")
    frames = (
        f'<iframe name="{name} {width}" width="{width}" srcdoc="{html.escape(text)}"></iframe>'
        for name, text in pages.items()
        for width in WIDTHS
    )
    (folder / "frames.html").write_text("<meta charset=utf-8>" + MEASURE + "".join(frames), "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    words = [browser, *FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    done = subprocess.run(
        [*words, (folder / "frames.html").as_uri()], capture_output=True, check=True, timeout=120
    )
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode())[1]))
    assert len(found) == len(pages) * len(WIDTHS)
    return found
