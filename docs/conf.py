"""Sphinx settings."""

from importlib.metadata import version as installed

project = "splitbench"
release = installed("splitbench")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxarg.ext"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "splitbench"
html_show_copyright = False
myst_heading_anchors = 3
highlight_language = "none"
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
