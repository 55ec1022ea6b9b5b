"""People at work on verdicts and translations. What they see and save stays in `private/`."""

from refusalgap.review.labelling import export_review, import_review
from refusalgap.review.overrides import override_labels
from refusalgap.review.status import apply_review, review_status

__all__ = ["apply_review", "export_review", "import_review", "override_labels", "review_status"]
