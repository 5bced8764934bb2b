"""Follow each tutorial as a reader would, and keep its pictures: python docs/follow_tutorials.py"""

import base64
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent
BLOCK = re.compile(r"(?:`(?P<file>[\w./]+)`:\n\n)?```(?P<kind>\w+)\n(?P<body>(?s:.*?))```")
RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
PICTURES = {
    "researcher": {"study/results/paper/hunches.png": "hunches.png"},
    "lender": {"audit/profit.png": "profit.png", "audit/periods.png": "periods.png"},
    "actuary": {"model/report.html": "relativities.svg", "checked/report.html": "checked.svg"},
}


def follow(page: Path, folder: Path) -> list[str]:
    """Save each block that follows a file's name, and run the others.

    Returns the quoted outputs that the last command did not print. "…" stands for any text.
    """
    printed, unmatched = "", []
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if block["kind"] == "text":
            parts = (re.escape(" ".join(part.split())) for part in block["body"].split("…"))
            if not re.search(".*".join(parts), " ".join(printed.split())):
                unmatched.append(f"{block['body']}\nwas not in\n{printed}")
        elif block["file"]:
            (folder / block["file"]).write_text(block["body"], "utf-8")
        else:
            command = [*RUNNERS[block["kind"]], block["body"]]
            done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
            printed = done.stdout.decode()
    return unmatched


def picture(file: Path) -> bytes:
    """Of a page, its first."""
    if file.suffix != ".html":
        return file.read_bytes()
    return base64.b64decode(re.findall(r'base64,(.*?)"', file.read_text("utf-8"))[0])


if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        with tempfile.TemporaryDirectory() as scratch:
            print(*follow(DOCS / f"tutorials/{name}.md", Path(scratch)), sep="\n")
            for made, kept in PICTURES[name].items():
                (DOCS / "images" / kept).write_bytes(picture(Path(scratch, made)))
