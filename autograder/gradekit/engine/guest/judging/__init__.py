"""Both ends of the line between a judge, which runs a test, and the process that has the answers.

Requests go to the student's process as pickles. Replies come back as JSON, and are untrusted.
"""
