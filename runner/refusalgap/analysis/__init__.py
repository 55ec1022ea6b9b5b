"""Labels made elsewhere, the release gate and the comparison of runs. Nothing here can read a reply."""

from refusalgap.analysis.analyzing import Analysis, analyze
from refusalgap.analysis.comparing import check, compare

__all__ = ["Analysis", "analyze", "check", "compare"]
