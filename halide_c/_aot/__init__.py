"""The files that a Module is compiled to. Nothing here is imported until one is asked for."""
