"""Format findings, plans and other results as text or JSON. Nothing here decides anything, and nothing prints."""
