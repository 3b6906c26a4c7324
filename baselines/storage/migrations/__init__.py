"""The files and folders that earlier releases stored, in today's form.

A pickle finds its classes by their modules, and those lie below this package. So what an earlier
pickle needs is in `uttt_env.agents.migrations`, or in its class's own `__setstate__`.
"""
