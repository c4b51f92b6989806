"""The changes that apply refuses unless a flag allows them."""
