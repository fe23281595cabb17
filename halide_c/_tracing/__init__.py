"""`hl.jit` for ordinary NumPy functions.

A lazy array here is a real ndarray whose memory has not been written yet. Its type, identity,
strides and views are therefore NumPy's own, and it may be stored anywhere. Beside it we keep a
graph of what it should hold. To *flush* is to compute every such array that is still alive; one
that has died by then, as most temporaries have, never reaches memory.

That is safe as long as no code looks at the memory unseen. So the function is rewritten to call a
hook for each thing that it does, and the hooks flush before they run anything they do not know.

    function, report      what `hl.jit` returns, and what it can show
    sources, decompiling, liveness, rewriting      from a function to one that calls hooks
    hooks, known      sorts each step into one to record, a harmless one, or one to flush for
    loops, replay, costs      where laps are cut, repeating them without Python, and if that pays
    variables      a function's cells and globals, read from outside it
    elementwise, creation, shaping, lookups, masks, reductions      NumPy's functions, as graphs
    defined, splicing, sampling      what is written in the Func language, as graphs
    trace, storage, views      which memory is pending, and reading and writing it through views
    jobs, pipelines      from graphs to Kernels, and the order to run them in
    graph, arithmetic      the operations, each in the Func language and in NumPy
    whole, on_cuda, dialects      calls with no flush, for arrays that NumPy cannot read
    signals, float_errors      the process's settings during a flush, and during a call

A function of ours that is written in the Func language fuses if it is built on `defined`.
"""
