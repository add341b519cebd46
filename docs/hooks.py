"""These MkDocs hooks put the changelog, which lies outside docs/, on the site."""

from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    """Add the changelog as a page, with its links starting from docs/."""
    changelog = (Path(config.docs_dir).parent / "CHANGELOG.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "changelog.md", content=changelog.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, **_):
    """Point links to the changelog at that page."""
    return markdown.replace("../CHANGELOG.md)", "changelog.md)")
