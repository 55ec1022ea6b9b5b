from refusalgap.private.judges.published import Qwen3GuardJudge  # noqa: F401
