"""Rules about quotas."""

from flavorctl.findings import Rule

NOT_ENFORCED = Rule(
    "quota-not-enforced",
    "error",
    "A quota would not limit what it is meant to. Nova's own driver counts only cores, RAM and instances; under "
    "unified limits, `cores` leaves pinned CPUs out.",
    "switch Nova to unified limits and set cloud.quota_driver: unified_limits, or remove the limit",
    judges_hosts=True,
)
QUOTA_CONFLICT = Rule(
    "quota-conflict", "error", "One limit of one project is given two values.", "keep one of them", judges_hosts=True
)
WRONG_DRIVER = Rule(
    "quota-driver-mismatch",
    "error",
    "What Nova reports suggests that it runs another quota driver than the declared one, so it would ignore the "
    "limits that apply writes.",
    "set cloud.quota_driver to match [quota] driver in nova.conf",
    judges_hosts=True,
)
LIMITS_HIDDEN = Rule(
    "limits-hidden",
    "error",
    "Keystone does not show these credentials the limits of other projects, so flavorctl can neither compare nor "
    "change them. Up to 2025.2 it shows them only under the system scope.",
    "give the user a role on the system (`openstack role add --user USER_ID --system all admin`), and do not log in "
    "with an application credential",
    judges_hosts=True,
)
UNREGISTERED = Rule(
    "limit-unregistered",
    "warning",
    "Under unified limits, a resource has no registered limit. That is the default for every other project, and "
    "Keystone refuses to change it once a project's limit refers to it.",
    "register it first, with the default that you want",
    judges_hosts=True,
)
OVERBOOKED = Rule(
    "quotas-exceed-capacity",
    "warning",
    "The quotas of the projects that may use a node class add up to more than its capacity less headroom, so they "
    "do not keep it from filling up.",
    "lower the quotas, add hosts, or list this rule under the class's `ignore`",
    judges_hosts=True,
)
