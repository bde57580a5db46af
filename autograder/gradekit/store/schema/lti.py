"""The tables of the LTI tool."""
