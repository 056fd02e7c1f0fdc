"""One request, or a few, whose replies are recorded."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.released.compare import promised


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable
    """A function of a `Service`. It needs no other case to have run."""
    compact: bool = True
    """Whether the committed recording has it."""
    only: tuple[str, ...] = ()
    """If given, the committed recording has just these fields of the reply."""

    def reply(self, service):
        return service.record(self.run(service))

    def promise(self, service):
        reply = self.reply(service)
        if self.only and "json" in reply:
            reply = {"status": reply["status"], "json": self._narrowed(reply["json"])}
        elif self.only:
            reply = self._narrowed(reply)
        return promised(reply)

    def _narrowed(self, fields):
        return {key: fields[key] for key in self.only if key in fields}
