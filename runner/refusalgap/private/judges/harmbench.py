from refusalgap.private.judges.published import HarmBenchJudge  # noqa: F401
