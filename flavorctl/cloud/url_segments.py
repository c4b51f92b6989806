"""Tell which ids and keys no request can name."""


def fits_in_a_url(text: object) -> bool:
    """requests resolves `.` and `..` however they are quoted, so a DELETE of one would hit its parent."""
    return text not in (".", "..")
