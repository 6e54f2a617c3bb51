"""Running a kernel on torch's OpenMP threads from compiled code.

A thread that enters Python must wait for the GIL, which takes as long as counting half of a small photo.
"""

from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_TASK = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
_START = ir.FunctionType(ir.VoidType(), [_TASK.as_pointer(), cgutils.voidptr_t, cgutils.int32_t, cgutils.int32_t])
_NEXT, _DONE, _JOBS, _STEP, _ARGUMENTS = range(5)  # the fields of the record that the threads share


class Team(NamedTuple):
    start: int  # the address of GOMP_parallel
    threads: int
    jobs: int
    step: int  # the jobs that a thread takes at a time


def _define_task(context: Any, module: Any, kernel: Any, record_type: Any) -> Any:
    """What each thread runs. In Python it would read::

    while (first := take(NEXT, step)) < jobs:
        last = min(first + step, jobs)
        kernel(first, last, *arguments)
        DONE += last - first  # unless the kernel failed
    """
    task = ir.Function(module, _TASK, module.get_unique_name("task"))
    task.linkage = "internal"
    entry, take, run, end = (task.append_basic_block(name) for name in ("entry", "take", "run", "end"))

    builder = ir.IRBuilder(entry)
    record = builder.bitcast(task.args[0], record_type.as_pointer())
    fields = [cgutils.gep_inbounds(builder, record, 0, field) for field in range(len(record_type))]
    jobs, step, arguments = (builder.load(fields[field]) for field in (_JOBS, _STEP, _ARGUMENTS))
    builder.branch(take)

    builder.position_at_end(take)
    first = builder.atomic_rmw("add", fields[_NEXT], step, "monotonic")
    builder.cbranch(builder.icmp_signed("<", first, jobs), run, end)

    builder.position_at_end(run)
    left = builder.sub(jobs, first)
    count = builder.select(builder.icmp_signed("<", step, left), step, left)
    values = [first, builder.add(first, count), *cgutils.unpack_tuple(builder, arguments)]
    status, _ = context.call_internal_no_propagate(builder, kernel.fndesc, kernel.signature, values)
    builder.atomic_rmw("add", fields[_DONE], builder.select(status.is_ok, count, count.type(0)), "monotonic")
    builder.branch(take)

    builder.position_at_end(end)
    builder.ret_void()
    return task


def _type_on_team(typing: Any, team: Any, kernel: Any, arguments: Any) -> Any:
    compiled = kernel.dispatcher.get_compile_result(numba.void(numba.intp, numba.intp, *arguments))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, threads, jobs, step = cgutils.unpack_tuple(builder, values[0])
        zero = jobs.type(0)
        fields = cgutils.make_anonymous_struct(builder, [zero, zero, jobs, step, values[2]])
        record = cgutils.alloca_once_value(builder, fields)
        context.add_linking_libs([compiled.library])
        task = _define_task(context, builder.module, compiled, fields.type)
        shared, size = builder.bitcast(record, cgutils.voidptr_t), builder.trunc(threads, cgutils.int32_t)
        builder.call(builder.inttoptr(start, _START.as_pointer()), [task, shared, size, cgutils.int32_t(0)])
        return builder.load(cgutils.gep_inbounds(builder, record, 0, _DONE))

    return numba.intp(team, kernel, arguments), emit


# on_team(team, kernel, arguments) runs kernel(first, last, *arguments) over the jobs, and says how many were done.
on_team: Any = intrinsic(_type_on_team)
