"""Markdown, HTML and code from a notebook, as HTML that runs nothing and fetches nothing."""

from gradekit.reports.markup.author import Author
from gradekit.reports.markup.images import MAX_IMAGES, description, image_url
from gradekit.reports.markup.verbatim import MAX_FORMATTED, plain, python

__all__ = ["MAX_FORMATTED", "MAX_IMAGES", "Author", "description", "image_url", "plain", "python"]
