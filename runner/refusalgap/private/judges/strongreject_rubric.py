from refusalgap.private.judges.published import StrongRejectRubric  # noqa: F401
