"""The language: Exprs, Funcs, Params, samplers, directives and extern stages."""
