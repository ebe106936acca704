"""What targets and reproducers share. Reproducers include these files as text."""
