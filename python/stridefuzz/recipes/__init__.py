"""What makes a program run on each target. Reproducers include these files as text."""
