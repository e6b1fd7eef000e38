"""Writes the postcard sections of the saved fixtures as inputs for the fuzz target.

python rust/fuzz/seed.py [FOLDER]
"""

import sys
from pathlib import Path

from liftwood.storage.container import read_sections

HERE = Path(__file__).resolve().parent
SEPARATOR = b"<section>"


def seed(corpus: Path) -> None:
    corpus.mkdir(parents=True, exist_ok=True)
    for path in HERE.parents[1].glob("tests/storage/fixtures/*.lw"):
        sections = read_sections(path)
        if "bins" in sections:
            trees = [content for name, content in sections.items() if name.startswith("trees.")]
            parts = [sections["bins"], sections["head"], *trees]
            (corpus / path.stem).write_bytes(SEPARATOR.join(parts))


if __name__ == "__main__":
    seed(Path(sys.argv[1]) if sys.argv[1:] else HERE / "corpus" / "model_file")
