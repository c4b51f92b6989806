"""Rules about quotas."""

from flavorctl.findings import Rule

NOT_ENFORCED = Rule(
    "quota-not-enforced",
    "error",
    "A quota would not limit what it is meant to.",
    "switch Nova to unified limits and set cloud.quota_driver: unified_limits, or remove the limit",
    judges_hosts=True,
)
QUOTA_CONFLICT = Rule(
    "quota-conflict", "error", "One limit of one project is given two values.", "keep one of them", judges_hosts=True
)
WRONG_DRIVER = Rule(
    "quota-driver-mismatch",
    "error",
    "Nova seems to run another quota driver than the catalog declares.",
    "set cloud.quota_driver to match [quota] driver in nova.conf",
    judges_hosts=True,
)
LIMITS_HIDDEN = Rule(
    "limits-hidden",
    "error",
    "Keystone does not show these credentials the limits of other projects.",
    "give the user a role on the system (`openstack role add --user USER_ID --system all admin`), and do not log in "
    "with an application credential",
    judges_hosts=True,
)
UNREGISTERED = Rule(
    "limit-unregistered",
    "warning",
    "Under unified limits, a resource has no registered limit.",
    "register it first, with the default that you want",
    judges_hosts=True,
)
OVERBOOKED = Rule(
    "quotas-exceed-capacity",
    "warning",
    "The quotas on a node class add up to more than it can give.",
    "lower the quotas, add hosts, or list this rule under the class's `ignore`",
    judges_hosts=True,
)
