"""`flavorctl init`: a small first catalog, from a few answers or from a cloud's hosts."""
