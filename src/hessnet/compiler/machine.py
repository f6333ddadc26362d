"""Machine code for this processor. Each kernel is compiled once, when a program first needs it."""

import ctypes
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir

from hessnet.compiler.calls import SCRATCH, Kernel
from hessnet.compiler.emitter import INDEX, POINTER, Emitter, Registers

_KERNEL = ir.FunctionType(ir.VoidType(), [INDEX, INDEX, POINTER, POINTER])

_addresses: dict[Any, int] = {}
_engines: list[Any] = []  # they own the code


@cache
def host() -> tuple[Registers, dict[str, str]]:
    """This processor's vector registers, and its description for LLVM."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features()
    if features.get("avx512f"):
        registers = Registers(64, 32)
    elif features.get("avx"):
        registers = Registers(32, 16)
    else:
        registers = Registers(16, 16)
    return registers, {"cpu": binding.get_host_cpu_name(), "features": features.flatten()}


def kernel_addresses(kernels: Iterable[Kernel], dtype: np.dtype, registers: Registers) -> list[int]:
    """Each takes a block's count of rows, its first row, a table, and the program's arrays."""
    keys, module = [(kernel, dtype, registers) for kernel in kernels], ir.Module()
    new = {key: f"kernel{n}" for n, key in enumerate(keys) if key not in _addresses}
    for ((emit, arguments), _, _), name in new.items():
        function = ir.Function(module, _KERNEL, name)
        code = Emitter(ir.IRBuilder(function.append_basic_block()), dtype, registers)
        code.rows, code.first, code.tables, code.arrays = function.args
        code.scratch = code.aligned(code.array(SCRATCH))
        emit(code, *arguments)
        code.builder.ret_void()
    if new:
        engine = engine_for(module)
        _addresses.update({key: engine.get_function_address(name) for key, name in new.items()})
    return [_addresses[key] for key in keys]


@cache
def driver() -> Callable[..., None]:
    """Calls a list of (kernel, table) on each block of so many rows from `start` on."""
    signature = ir.FunctionType(ir.VoidType(), [INDEX] * 4 + [POINTER] * 2)
    function = ir.Function(module := ir.Module(), signature, "run")
    start, rows, block_rows, n_calls, calls, arrays = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    code = Emitter(builder, np.dtype(float), host()[0])
    with code.loop(rows, block_rows) as first, code.loop(n_calls) as call:
        kernel = code.pointer(calls, code.offset(0, call, 2), _KERNEL.as_pointer())
        table = code.pointer(calls, code.offset(1, call, 2))
        count = code.least(builder.sub(rows, first), block_rows)
        builder.call(kernel, [count, builder.add(start, first), table, arrays])
    builder.ret_void()
    return machine_code(module)


def machine_code(module: Any) -> Callable[..., None]:
    """The module's function "run", whose arguments are whole numbers and addresses."""
    kinds = [
        ctypes.c_int64 if a.type == INDEX else ctypes.c_void_p for a in module.globals["run"].args
    ]
    return ctypes.CFUNCTYPE(None, *kinds)(engine_for(module).get_function_address("run"))


def engine_for(module: Any) -> Any:
    """The machine code of a module or its text, which is kept for good."""
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(**host()[1], opt=2, jit=True)
    _engines.append(binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine))
    _engines[-1].finalize_object()
    return _engines[-1]
