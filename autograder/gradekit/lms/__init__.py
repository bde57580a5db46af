"""Class lists, submission archives and grade files of learning management systems."""
