"""The instructor's tools: lint, build, verify, import, init and new; and the self-check."""
