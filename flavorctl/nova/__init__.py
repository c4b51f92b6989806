"""What Nova and Placement do, release by release. Nothing here knows a catalog or words a finding."""
