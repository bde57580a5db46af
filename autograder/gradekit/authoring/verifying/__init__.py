"""Test an assignment's tests."""
