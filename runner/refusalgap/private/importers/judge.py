from refusalgap.private.importers.playback import ImportedJudge  # noqa: F401
