"""Confining candidates. `docs/sandbox.md` gives the threat model.

In the evaluator's process: `grants` decides what a candidate may see, `client` holds the fork
server that `starting` gives it, `workspace` lays out the files, `precompile` has `bytecode` compile
them in a process of its own, and `session` speaks to the candidate. In the fork server: `launch`
enters namespaces, `server` forks, `watch` looks on, and `tree` measures and kills. In the
candidate: `entrance` takes the first steps, `confine` gives up its rights and `guest` answers
calls. Once a program needs PyTorch, fork servers are copies of the `zygote`.
"""
