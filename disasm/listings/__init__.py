"""SASS that is known only as text: from cuobjdump, nvdisasm, Compiler Explorer, Triton or Nsight Compute.

`text` reads it, `branches` recovers what a tool's numeric targets leave out, and `packing` puts the result in a cubin
that carries its own listing. Everything above then treats it as any other cubin, and never runs nvdisasm on it.
"""
