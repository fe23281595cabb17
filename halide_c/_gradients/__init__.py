"""Reverse-mode differentiation of pipelines. The result is ordinary Funcs.

derivative.py     The public face.
network.py        What reads what, over which region, and so the adjoint of each.
updates.py        How adjoints pass back through updates.
edges.py          Reads through clamps and boundary conditions.
partials.py       The derivative of a value with respect to each thing that it reads.
transposition.py  From "each point adds to what it read" to definitions, gathering where it can.
intervals.py      The region of each Func that the output depends on.
nodes.py          Expressions that can be looked into.
"""
