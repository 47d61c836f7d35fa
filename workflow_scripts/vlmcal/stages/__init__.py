"""One module for each rule, which runs as `python -m vlmcal.stages.<name>`.

Each has its `Settings`, which planning fills in, and `run`, which reads, calls and writes. Planning
imports them all, so a stage imports what is slow to load only when it runs.
"""
