"""All that a student installs."""
