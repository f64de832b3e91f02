"""Lay the site out like the repository, so that one relative link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

#: The files outside docs/ that pages link to. MkDocs makes README.md the home page.
OUTSIDE_DOCS = ("README.md", "CHANGELOG.md", "LICENSE", "examples/*.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Move the pages under docs/, and add the files that lie beside that folder."""
    root = Path(config.config_file_path).parent
    paths = [path for pattern in OUTSIDE_DOCS for path in sorted(root.glob(pattern))]
    for file in list(files):
        if file.src_dir == config.docs_dir:
            files.remove(file)
            if file.inclusion.is_included():
                paths.append(Path(config.docs_dir, file.src_uri))
    for path in paths:
        uri = path.relative_to(root).as_posix()
        files.append(File(uri, str(root), config.site_dir, config.use_directory_urls))
    return files
