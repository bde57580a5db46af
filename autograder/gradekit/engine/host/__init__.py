"""The trusted side of an engine, which starts processes and watches them."""
