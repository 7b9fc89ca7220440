"""Tests of workflows that need no server and do not wait.

With pytest, the fixture `hotmesh_env` gives a new Environment.
"""

from ._handles import Escalation, Job
from ._histories import Diverged, check_history
from ._state import Stalled
from ._world import ActivityCall
from .environment import Environment

__all__ = ["ActivityCall", "Diverged", "Environment", "Escalation", "Job", "Stalled",
           "check_history"]
