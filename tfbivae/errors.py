"""The errors a caller can act on. Each message names the place, the cause and the cure."""


class TfbivaeError(Exception):
    """A fault the caller can mend; the command line prints it as one line and exits with 2."""


class InputError(TfbivaeError, ValueError):
    """Data, an id or an argument that cannot be used."""


class NoRowsError(InputError):
    """A table that is in order but holds nothing to use, such as a day with only returns."""


class SettingsError(InputError):
    """An unknown setting, or a value outside its range."""


class ModelError(TfbivaeError):
    """A saved or exported model that cannot be read or written."""


class DivergedError(TfbivaeError):
    """Training produced a loss that is not finite."""


class ServingError(TfbivaeError):
    """A server refused a request, or could not be reached."""
