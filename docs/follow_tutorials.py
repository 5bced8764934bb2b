"""Follow each tutorial as a reader would, and keep its pictures: python docs/follow_tutorials.py"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent
BLOCK = re.compile(r"(?:`(?P<file>[\w./]+)`:\n\n)?```(?P<kind>\w+)\n(?P<body>(?s:.*?))```")
RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
CHART = """<svg xmlns="http://www.w3.org/2000/svg" class="chart" width="480" height="210"
style="background: white; font: 11px sans-serif"><style>{styles}</style>
<svg x="50" y="10" width="420" height="194">{chart}</svg></svg>
"""
PICTURES = {
    "researcher": {"study/results/paper/hunches.png": "hunches.png"},
    "lender": {f"audit/{name}.png": f"{name}.png" for name in ("profit", "periods", "vintages")},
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
    """Of a page, its first chart, with the styles that the page gives it."""
    if file.suffix != ".html":
        return file.read_bytes()
    page = file.read_text("utf-8")
    styles = "".join(re.findall(r"\.chart .*}", page)[1:])
    chart = re.findall(r'(?s)<svg class="chart".*?>(.*?)\n</svg>', page)[0]
    return CHART.format(styles=styles, chart=chart).encode()


if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        with tempfile.TemporaryDirectory() as scratch:
            print(*follow(DOCS / f"tutorials/{name}.md", Path(scratch)), sep="\n")
            for made, kept in PICTURES[name].items():
                (DOCS / "images" / kept).write_bytes(picture(Path(scratch, made)))
