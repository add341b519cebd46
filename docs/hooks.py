"""Makes the README the site's home page."""

import re
from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    readme = (Path(config.docs_dir).parent / "README.md").read_text(encoding="utf-8")
    # What lies outside docs/ is not on the site, so links to it become plain text.
    readme = re.sub(r"\[([^]]*)\]\((?!docs/|https?:|#)[^)]*\)", r"\1", readme).replace("](docs/", "](")
    files.append(File.generated(config, "index.md", content=readme))
    return files
