"""Text that is going into a spreadsheet."""


def as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell.strip()) > 1
    return f"'{cell}" if formula else cell
