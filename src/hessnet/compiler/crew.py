"""Threads that take the lanes of a short compiled pass without going through the interpreter.

Waking a thread takes as long as a gradient over a thousand rows. So after a pass a helper watches
its mailbox for a millisecond or two, and in a loop of passes it is always there. The caller never
waits for one that has not begun: it does those lanes itself.
"""

import ctypes
import os
import platform
import threading
from array import array
from functools import cache
from queue import SimpleQueue
from typing import Any

from hessnet.arrays.threads import available_threads, compiler_lock
from hessnet.compiler.machine import engine_for

# A batch is whole numbers: the next lane to take, the number of lanes, the length of a lane's
# record, the driver and its three settings. Each record has the lane's first row, its number of
# rows, and its arrays. A mailbox holds 0 when empty, a batch's address, or 1 during the work.
# The number after it says whether its helper is awake.
_CODE = """
define private void @drain(ptr %batch) {{
  %head = load [7 x i64], ptr %batch
  %lanes = extractvalue [7 x i64] %head, 1
  %length = extractvalue [7 x i64] %head, 2
  %address = extractvalue [7 x i64] %head, 3
  %block = extractvalue [7 x i64] %head, 4
  %count = extractvalue [7 x i64] %head, 5
  %calls = extractvalue [7 x i64] %head, 6
  %driver = inttoptr i64 %address to ptr
  br label %take
take:
  %lane = atomicrmw add ptr %batch, i64 1 seq_cst
  %exists = icmp slt i64 %lane, %lanes
  br i1 %exists, label %work, label %end
work:
  %offset = mul i64 %lane, %length
  %record = getelementptr [7 x i64], ptr %batch, i64 1, i64 %offset
  %first = load i64, ptr %record
  %second = getelementptr i64, ptr %record, i64 1
  %rows = load i64, ptr %second
  %arrays = getelementptr i64, ptr %record, i64 2
  call void %driver(i64 %first, i64 %rows, i64 %block, i64 %count, i64 %calls, ptr %arrays)
  br label %take
end:
  ret void
}}

define void @serve(ptr %box) {{
start:
  br label %look
look:
  %idle = phi i64 [0, %start], [0, %work], [%longer, %rest]
  %mail = load atomic i64, ptr %box seq_cst, align 8
  %empty = icmp eq i64 %mail, 0
  br i1 %empty, label %rest, label %claim
claim:
  %claimed = cmpxchg ptr %box, i64 %mail, i64 1 seq_cst seq_cst
  %won = extractvalue {{i64, i1}} %claimed, 1
  br i1 %won, label %work, label %rest
work:
  %batch = inttoptr i64 %mail to ptr
  call void @drain(ptr %batch)
  store atomic i64 0, ptr %box seq_cst, align 8
  br label %look
rest:
  call void {pause}
  %longer = add i64 %idle, 1
  %patient = icmp slt i64 %longer, {looks}
  br i1 %patient, label %look, label %end
end:
  %awake = getelementptr i64, ptr %box, i64 1
  store atomic i64 0, ptr %awake seq_cst, align 8
  ret void
}}

; Posts the batch in each box up to a null one, works on it, and sees each box empty again.
define void @lead(i64 %mail, ptr %boxes) {{
  %box = load ptr, ptr %boxes
  %last = icmp eq ptr %box, null
  br i1 %last, label %work, label %post
work:
  %batch = inttoptr i64 %mail to ptr
  call void @drain(ptr %batch)
  ret void
post:
  store atomic i64 %mail, ptr %box seq_cst, align 8
  %others = getelementptr ptr, ptr %boxes, i64 1
  call void @lead(i64 %mail, ptr %others)
  %withdrawn = cmpxchg ptr %box, i64 %mail, i64 0 seq_cst seq_cst
  br label %wait
wait:
  %state = load atomic i64, ptr %box seq_cst, align 8
  %empty = icmp eq i64 %state, 0
  br i1 %empty, label %end, label %rest
rest:
  call void {pause}
  br label %wait
end:
  ret void
}}
"""
_PAUSES = dict.fromkeys(["x86_64", "amd64"], "@llvm.x86.sse2.pause()")
_PAUSES |= dict.fromkeys(["aarch64", "arm64"], "@llvm.aarch64.isb(i32 15)")
_ANY_PAUSE = "@llvm.sideeffect()"
_LOOKS = 40_000  # each after a pause of 20 to 60 ns
_idle: list[_Helper] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def run_lanes(settings: tuple[int, ...], records: list[int], lanes: int) -> None:
    """`settings` are the driver and what it takes for every lane."""
    (lead, serve), threads = _functions(), min(lanes, available_threads())
    batch = array("Q", [0, lanes, len(records) // lanes, *settings, *records])
    helpers = [_idle_helper(serve) for _ in range(threads - 1)]
    boxes = array("Q", [*map(_Helper.woken, helpers), 0])
    try:
        lead(batch.buffer_info()[0], boxes.buffer_info()[0])
    finally:
        _idle.extend(helpers)


class _Helper:
    def __init__(self, serve: Any) -> None:
        self._box = memoryview(array("Q", [0] * 32))[16:]  # on a cache line of its own
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._box))
        self._alarm = SimpleQueue[None]()
        threading.Thread(target=self._work, args=(serve,), name="hessnet", daemon=True).start()

    def woken(self) -> int:
        """Its mailbox."""
        if not self._box[1]:
            self._box[1] = 1
            self._alarm.put(None)
        return self._address

    def _work(self, serve: Any) -> None:
        while True:
            self._alarm.get()
            serve(self._address)


def _idle_helper(serve: Any) -> _Helper:
    try:
        return _idle.pop()
    except IndexError:
        return _Helper(serve)


@cache
def _functions() -> tuple[Any, Any]:
    pause = _PAUSES.get(platform.machine().lower(), _ANY_PAUSE)
    with compiler_lock:
        engine = engine_for(_CODE.format(pause=pause, looks=_LOOKS))
    one, two = (ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count) for count in (1, 2))
    return two(engine.get_function_address("lead")), one(engine.get_function_address("serve"))
