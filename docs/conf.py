"""Settings of the manual's site. Build it with ``sphinx-build -W docs docs/_build``."""

import sys
from pathlib import Path

from pdeval import __version__

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "pdeval"
version = release = __version__
extensions = ["myst_nb", "manual_pages", "api_pages"]
exclude_patterns = ["_build", "jupyter_execute", "**/.ipynb_checkpoints"]

# The sections in the site's header, each with its groups of pages. Every page must be listed here.
# The pages in generated/ are written by the extensions in _ext/.
navigation = {
    "Getting started": {"": ["which-way", "tutorial", "glossary"]},
    "Guides": {
        "": [
            "guides/benchmark",
            "guides/threshold",
            "guides/every-month",
            "guides/improve-the-matcher",
            "guides/two-models",
            "guides/two-tables",
            "guides/published-figures",
        ]
    },
    "Reference": {
        "With a review": ["study", "audit", "review", "worklist", "sampling"],
        "With a gold standard": ["measures", "links", "analysis", "alignments"],
        "To publish": ["report", "figures"],
        "Uncertain results": ["pairs", "semantics"],
        "Input and size": ["other-tools", "format", "scale"],
        "Methods": [
            "methods/study",
            "methods/audit",
            "methods/patterns",
            "methods/intervals",
            "methods/worlds",
            "methods/scoring",
        ],
    },
    "Notebooks": {"": ["generated/notebooks/*"]},
    "API": {"": ["api", "generated/api/*", "generated/command-line"]},
    "Project": {"": ["generated/changelog", "contributing", "generated/license"]},
}

myst_heading_anchors = 4
# The site shows the outputs that are saved in the notebooks. The tests run the notebooks.
nb_execution_mode = "off"
# In a docstring, `name` is code, as it is in Markdown.
default_role = "literal"
toc_object_entries = False
# Smart quotes would turn the two hyphens of a flag into a dash.
smartquotes = False

html_theme = "pydata_sphinx_theme"
html_title = f"pdeval {release}"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
html_sidebars = {"index": []}
html_theme_options = {
    "header_links_before_dropdown": len(navigation),
    "navbar_align": "left",
    "secondary_sidebar_items": ["page-toc"],
}
