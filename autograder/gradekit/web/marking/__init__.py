"""The web page for marking by hand."""
