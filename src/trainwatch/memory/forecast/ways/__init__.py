"""The ways to need less, each with its peak, and for a step that does not fit with a patch that has been rehearsed.

`scene` is the step, stopped on fake tensors before its backward pass. `batches`, `mixed` and `layers` read it and
each propose an `Option`. `table` rehearses those.
"""
