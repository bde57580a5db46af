"""Feedback pages, the class report and the CSV of marks."""
