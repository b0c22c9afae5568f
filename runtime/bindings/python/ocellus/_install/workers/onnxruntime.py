"""Installs Ocellus in a worker process. The import then gives the module that replaces this one."""

import sys

from ocellus._install import install_as_in_parent

del sys.modules[__name__]
install_as_in_parent()
