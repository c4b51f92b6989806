"""Read a catalog's YAML files, and work out the cloud that they ask for.

`load.load_catalog` reads the files through a `file_source.FileSource`, checks them against the schema and returns a
`declared.Catalog`. `desired.desired_cloud` applies that catalog to a cloud. `editing/` writes and edits the files.
"""
