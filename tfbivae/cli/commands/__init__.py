"""One module per command, found by its file name.

Each has `add_arguments(parser)` and `run(args)`. The first line of its docstring is its summary in
`--help`. Heavy imports go inside `run`, so that other commands do not pay for them.
"""
