"""Rules about the flavor names of the Sovereign Cloud Stack."""

from flavorctl.findings import Rule

SCS_NAME = Rule(
    "scs-name",
    "error",
    "A name starts with `SCS-`, and is not valid in the SCS standard.",
    "write SCS-<vCPUs><L|V|T|C>[i]-<GiB>[u][o][-[<M>x]<GB>[n|h|s|p]][_extensions], as in SCS-2V-4-20s",
    judges_hosts=True,
)
SCS_OVERPROMISE = Rule(
    "scs-overpromise",
    "error",
    "An SCS name or `scs:` spec promises more than the flavor or its hosts give.",
    "give the flavor what its name says, or choose a name that promises less",
    judges_hosts=True,
)
SCS_MANDATORY = Rule(
    "scs-mandatory",
    "error",
    "A mandatory SCS flavor is missing, or does not have exactly its sizes.",
    "add it; the example in `flavorctl rules scs-mandatory` has the whole set",
    judges_hosts=True,
)
