from refusalgap.private.importers.playback import ImportedBackend  # noqa: F401
