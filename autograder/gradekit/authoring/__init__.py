"""The instructor's tools: lint, build, verify, bundle, init and new."""
