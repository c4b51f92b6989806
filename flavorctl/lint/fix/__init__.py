"""`lint --fix`: write into a catalog's files the replacements that findings carry."""
