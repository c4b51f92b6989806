"""Carry out a plan on a cloud, so that a rerun can finish it after any failure.

`run` is the entry point. `execute` schedules the steps, and `writer` turns each one into requests. `lock` keeps other
applies out, and `journal` stores in the cloud what a rerun would need.
"""
