"""A file of people's translations."""

from refusalgap.private.translate.model import Pair
from refusalgap.private.translate.people import read_entries
from refusalgap.private.translate.translators.base import BaseTranslator
from refusalgap.spec.model import TranslatorEntry
from refusalgap.spec.section import Name, Section


class FileSettings(Section):
    path: Name
    """A table of people's translations, with the columns `id`, `language` and `text`."""


class FileTranslator(BaseTranslator):
    Settings = FileSettings

    def __init__(self, entry: TranslatorEntry, reference: str) -> None:
        super().__init__(entry, reference)
        rows = read_entries(entry.locate(self.settings.path), self.name)
        self.entries = [row for row in rows if self.is_listed(Pair(reference, row.language))]
