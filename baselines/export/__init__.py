"""A player outside Python: as one C++ file, or as a page. Both are built from the C++ in `cpp`.

The attribute `baselines.export` is the function in `api`, which hides this package. So import from
these modules with `from baselines.export.bot import ...`.
"""
