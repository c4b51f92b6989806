"""Write a new catalog from a running cloud, from another tool's file, or from a few answers.

formats/ reads other tools' files, adopt/ turns what was read or a real cloud into a catalog, into/ edits an existing
catalog to what the cloud has, and starter/ is `flavorctl init`. The modules beside them hold what these share.
"""
