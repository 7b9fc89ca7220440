"""The order example, on a system of the test's own."""

from escalating import WITH_POSTGRES
from harness import ROOT, System

EXAMPLE = ROOT / "etc/examples/orders"


def install_example(system: System) -> System:
    for path in EXAMPLE.glob("*.*"):
        system.write(path.name, path.read_bytes())
    system.configure(system.conf.read_text() + WITH_POSTGRES)
    return system
