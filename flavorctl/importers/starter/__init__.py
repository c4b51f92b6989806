"""Write a small first catalog for `flavorctl init`, from a few answers or from a cloud's hosts."""
