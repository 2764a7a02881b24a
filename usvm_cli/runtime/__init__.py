"""The machine that a job runs on: its threads, its memory and its clock."""
