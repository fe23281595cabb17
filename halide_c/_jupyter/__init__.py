"""Displays and widgets for notebooks."""
