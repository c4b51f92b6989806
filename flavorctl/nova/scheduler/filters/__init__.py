"""The scheduler's filters, one in each file. `record` says what such a file holds, and `known` lists them all."""
