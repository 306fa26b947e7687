"""Repeats the paper's study, and sets its findings beside ours."""
