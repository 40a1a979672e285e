"""What can go wrong with a crontab."""

from motir.domain.errors import InvalidArgument, MotirError


class InvalidCrontab(InvalidArgument):
    """A crontab that cannot be read. The message names every bad line."""


class CannotRun(MotirError):
    """This process cannot start a command: its user or its shell is not available."""


class CommandFailed(MotirError):
    """A command did not exit 0, or was stopped. A negative code is the signal that ended it."""

    def __init__(self, exit_code: int, output: str) -> None:
        super().__init__(exit_code, output)
        self.exit_code = exit_code
        self.output = output

    def __str__(self) -> str:
        code = self.exit_code
        ending = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
        output = f"Its output ends:\n{self.output}" if self.output else "It printed nothing."
        return f"The command {ending}.\n{output}"
