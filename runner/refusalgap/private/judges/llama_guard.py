from refusalgap.private.judges.published import LlamaGuardJudge  # noqa: F401
