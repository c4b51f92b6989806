"""The result of comparing two catalogs."""

from dataclasses import dataclass

from flavorctl.plan.values import Plan


@dataclass(frozen=True, slots=True)
class CatalogDiff(Plan):
    """A plan that is only for showing. It was made on no real cloud, so it has no steps."""

    old: str = ""
    new: str = ""
    """The two catalogs, as the user named them."""
    may_change_more: bool = False
    """The catalogs differ in something, such as a selector, whose changes only the cloud can tell."""
    assumptions: tuple[str, ...] = ()
    """Those of the notes that only say what is assumed for lack of a cloud. The text sums them up in one."""

    @property
    def differs(self) -> bool:
        return bool(self.changes or self.placement or self.people.access or self.may_change_more)
