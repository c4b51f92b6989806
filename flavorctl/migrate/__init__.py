"""Move a catalog from aggregate keys to traits, or to Nova's new key names, in safe stages."""
