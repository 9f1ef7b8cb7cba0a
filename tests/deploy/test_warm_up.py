import sys

from deploy.generate import ROOT
from tests.deploy.tools import output

LIST_UNLOADED = """
import gc, importlib, pkgutil, numba, stream_detector
from deploy.warm_up import warm_up

warm_up()
for module in pkgutil.walk_packages(stream_detector.__path__, "stream_detector."):
    importlib.import_module(module.name)
functions = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
ours = [each for each in functions if each.__module__.startswith("stream_detector.")]
assert ours
inner = {(each.__module__, name) for each in ours for name in each.py_func.__code__.co_names}
print(*[each for each in ours if not each.signatures and (each.__module__, each.__name__) not in inner])
"""


def test_the_image_build_reaches_every_compiled_function():
    """In a process of its own, where no other test has loaded any."""
    assert not output(sys.executable, "-c", LIST_UNLOADED, cwd=ROOT).strip()
