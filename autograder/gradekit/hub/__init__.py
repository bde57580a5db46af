"""Plug-ins that nbgrader_config.py names, so that nbgrader's commands go through gradekit."""
