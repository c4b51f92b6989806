"""Write new YAML files, and edit a catalog's files so that everything else stays as it was typed.

`yaml_text` writes a new file. A `draft.Draft` holds unsaved `edits` to existing files, and can load, diff and save
them. An edit becomes text `splices`, which are placed with the help of the file's `layout`.
"""
