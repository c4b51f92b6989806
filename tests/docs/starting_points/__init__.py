"""What the how-to pages need beyond the end of the tutorial, with one file for each such page.

The practice shell shows a file's docstring to the reader.
"""
