"""Find the running servers that break a catalog's promises, and the commands that would fix that."""

from flavorctl.audit.servers import SEVERITIES, AuditResult, ServerProblem, audit

__all__ = ["SEVERITIES", "AuditResult", "ServerProblem", "audit"]
