"""Workers on a Ray cluster.

The coordinator (`workers`) talks to a child process (`driver`), which alone imports Ray and keeps
an actor (`node`) on each of the cluster's nodes (`fleet`). Requests travel in batches (`asking`,
`trips`), and the actor reserves its evaluations' resources (`leases`).
"""
