"""For the programs that the tests trace: a GPU that only pretends. Times are in microseconds."""

import ctypes
import os
import random
import struct
from contextlib import contextmanager

driver = ctypes.CDLL(os.environ["GRIDMARK_CUPTI_LIBRARY"])
driver.StandInLoad.restype = ctypes.c_void_p
NOISE = float(os.environ.get("NOISE", 0))
speed_of_process = random.gauss(1, NOISE)


def start():
    driver.StandInStart()


def nanoseconds(us):
    return ctypes.c_uint64(round(1000 * us))


def cubin(name, code):
    """An ELF file with nothing but the kernel's section."""
    names = b"\0.text." + name.encode() + b"\0"
    body = names + code.encode()
    head = struct.pack(
        "<16sHHI3QI6H", b"\x7fELF\2\1\1", 2, 190, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, 2, 0
    )
    sections = [(0, 3, 64, len(names)), (1, 1, 64 + len(names), len(code))]
    return head + body + b"".join(struct.pack("<II16xQQ24x", *one) for one in sections)


class Kernel:
    def __init__(self, name, us, code="code", registers=32, image=None):
        image = image or cubin(name, code)
        size = ctypes.c_size_t(len(image))
        self.handle = ctypes.c_void_p(driver.StandInLoad(image, size, name.encode(), registers))
        self.us = us * speed_of_process * random.gauss(1, NOISE)

    def __call__(self, grid=8, times=1, scale=1):
        us = self.us * scale * random.gauss(1, NOISE)
        driver.StandInLaunch(self.handle, grid, nanoseconds(us), times)


def idle(us):
    driver.StandInIdle(nanoseconds(us))


def copy(size, us):
    driver.StandInCopy(ctypes.c_uint64(size), nanoseconds(us))


def allocate(size):
    driver.StandInAllocate(ctypes.c_int64(size))


def autotune(*candidates):
    """Tries each for a millisecond, as Triton does, and flushes the cache before each launch."""
    flush = Kernel("fill", 60)
    for candidate in candidates:
        for _ in range(max(6, round(1000 / candidate.us))):
            flush()
            candidate()


def capture(work):
    driver.StandInCapture(True)
    work()
    driver.StandInCapture(False)
    return driver.StandInReplay


@contextmanager
def nvtx(name):
    driver.StandInPush(name.encode())
    yield
    driver.StandInPop()
