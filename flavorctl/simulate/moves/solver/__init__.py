"""The search with a solver. `model` writes moves as an integer program, `program` solves it, `search` drives both."""
