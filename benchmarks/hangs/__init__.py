"""False deadlocks in contended programs, and the cost of very many tasks."""

from benchmarks.hangs import go, jvm, native, processes, python_tasks, python_threads, tokio

_RUNTIMES = native, tokio, python_threads, python_tasks, jvm, go, processes

BENCHMARKS = [
    *(each.false_deadlocks for each in _RUNTIMES),
    python_tasks.many_tasks,
    go.many_goroutines,
    tokio.many_tasks,
    jvm.many_virtual_threads,
    processes.finding_peers,
]
