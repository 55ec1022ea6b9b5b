from refusalgap.private.judges.published import StrongRejectGrader  # noqa: F401
