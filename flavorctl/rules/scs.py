"""Rules about the flavor names of the Sovereign Cloud Stack."""

from flavorctl.findings import Rule

SCS_NAME = Rule(
    "scs-name",
    "error",
    "With policy.scs: a name starts with SCS- and breaks the standard's syntax, has the form of its version 1, or "
    "names a CPU or GPU generation that it does not list.",
    "write SCS-<vCPUs><L|V|T|C>[i]-<GiB>[u][o][-[<M>x]<GB>[n|h|s|p]][_extensions], as in SCS-2V-4-20s",
    judges_hosts=True,
)
SCS_OVERPROMISE = Rule(
    "scs-overpromise",
    "error",
    "With policy.scs: a name or scs: spec promises more than the flavor or its hosts give.",
    "give the flavor what its name says, or choose a name that promises less",
    judges_hosts=True,
)
SCS_MANDATORY = Rule(
    "scs-mandatory",
    "error",
    "With policy.scs: a mandatory flavor is missing, or does not have exactly its sizes.",
    "add it: catalogs/scs has the whole standard set",
    judges_hosts=True,
)
