"""Find the running servers that break a catalog's promises, and the moves and commands that would fix that."""

from flavorctl.audit.misplaced import goal_within_promises, misplaced_goal
from flavorctl.audit.servers import SEVERITIES, AuditResult, ServerProblem, audit

__all__ = ["SEVERITIES", "AuditResult", "ServerProblem", "audit", "goal_within_promises", "misplaced_goal"]
