"""MkDocs hooks that bring files from outside docs/ into the site.

Links are written for a git host, from one file of the repository to another. Here the README
becomes the home page, each linked source file becomes a page, and links follow them.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTER_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "data/README.md": "data.md"}
ORIGINS = {page: origin for origin, page in OUTER_PAGES.items()}
LINK_TARGET = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")


def on_files(files, config):
    for origin, page in OUTER_PAGES.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / origin)))
    linked = {
        path_in_repository(target, file)
        for file in files.documentation_pages()
        for target in LINK_TARGET.findall(file.content_string)
    }
    for path in sorted(linked):
        page = path_in_site(path)
        if page.startswith("source/") and (ROOT / path).is_file():
            files.append(File.generated(config, page, content=listing(path)))
    return files


def on_page_markdown(markdown, page, config, files):
    if page.file.src_uri.startswith("source/"):
        return markdown

    def moved(match):
        target = path_in_site(path_in_repository(match[0], page.file))
        return posixpath.relpath(target, posixpath.dirname(page.file.src_uri) or ".")

    return LINK_TARGET.sub(moved, markdown)


def on_page_content(html, page, config, files):
    # A git host needs a bar escaped even in a table's code. Python-Markdown keeps the backslash.
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)


def path_in_repository(target, file):
    origin = ORIGINS.get(file.src_uri, f"docs/{file.src_uri}")
    return posixpath.normpath(posixpath.join(posixpath.dirname(origin), target))


def path_in_site(path):
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    # MkDocs leaves out any folder whose name starts with a dot.
    return OUTER_PAGES.get(path, f"source/{path.lstrip('.')}.md")


def listing(path):
    language = "python" if path.endswith(".py") else "text"
    text = (ROOT / path).read_text(encoding="utf-8")
    return f"# `{path}`\n\n````{language}\n{text}\n````\n"
