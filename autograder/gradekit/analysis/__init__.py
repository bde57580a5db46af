"""What a cell defines and uses, and edits to code."""
