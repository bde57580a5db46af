"""Turn an Otter Assign master notebook into a source. It follows Otter 7, and does not need it."""
