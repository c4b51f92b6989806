"""`lint --fix`: write into a catalog's files the replacements that findings carry."""

from flavorctl.lint.fix.run import Fixed, fix

__all__ = ["Fixed", "fix"]
