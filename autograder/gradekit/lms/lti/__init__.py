"""LTI 1.3: launches, the class list and marks. Only launch.py and services.py need the extra."""
